# The 24-layer multi-path search on SST, with GloVe, and then a trained model:
#   cd NAS && nnictl create --config config.yml
# Both download on first use, unless $ARCHSCOUT_DATA has them. The result goes to a new folder under NAS/runs/.
experimentName: archscout-sst
searchSpace: {}  # the tuner fills this in from the space's declaration
trialCommand: python -m archscout.experiment.trial
trialConcurrency: 1
nniManagerIp: 127.0.0.1
tuner:
  className: archscout.experiment.tuner.SearchTuner
  codeDirectory: .
  classArgs:  # any setting in docs/settings.md
    data: sst
    vectors: glove
    time: 30m
    corpus:
      window: 32
    network:
      layers: 24
      width: 32
      embedding_dropout: 0.5
      conv_dropout: 0.2
      gru_dropout: 0.2
      attention_dropout: 0.2
    training:
      max_rate: 0.005
trainingService:
  platform: local
