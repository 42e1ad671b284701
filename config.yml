# Two minutes on the built-in data, from search to trained model. It needs no download:
#   nnictl create --config config.yml
experimentName: archscout-demo
searchSpace: {}  # the tuner fills this in from the space's declaration
trialCommand: python -m archscout.experiment.trial
trialConcurrency: 1
nniManagerIp: 127.0.0.1
tuner:
  className: archscout.experiment.tuner.SearchTuner
  codeDirectory: .
  classArgs:  # any setting in docs/settings.md
    data: demo
    time: 2m
trainingService:
  platform: local
