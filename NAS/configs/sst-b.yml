# The published pipeline on SST, two classes:
#   cd NAS && nnictl create --config configs/sst-b.yml
# The set and GloVe download on first use, unless $ARCHSCOUT_DATA has them.
experimentName: archscout-sst-b
searchSpace: {}  # the tuner fills this in from the space's declaration
trialCommand: python -m archscout.experiment.trial
trialConcurrency: 1
nniManagerIp: 127.0.0.1
tuner:
  className: archscout.experiment.tuner.SearchTuner
  codeDirectory: .
  classArgs:  # any setting in docs/settings.md
    data: sst-b
    preset: published
    time: 2h
trainingService:
  platform: local
