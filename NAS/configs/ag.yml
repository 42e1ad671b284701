# The published pipeline on AG's News:
#   cd NAS && nnictl create --config configs/ag.yml
# The set and GloVe download on first use, unless $ARCHSCOUT_DATA has them.
experimentName: archscout-ag
searchSpace: {}  # the tuner fills this in from the space's declaration
trialCommand: python -m archscout.experiment.trial
trialConcurrency: 1
nniManagerIp: 127.0.0.1
tuner:
  className: archscout.experiment.tuner.SearchTuner
  codeDirectory: .
  classArgs:  # any setting in docs/settings.md
    data: ag
    preset: published
    time: 4h
trainingService:
  platform: local
