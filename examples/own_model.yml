# Searches the function in own_model.py under NNI, from search to trained model. It needs no download:
#   nnictl create --config examples/own_model.yml
experimentName: archscout-own-model
searchSpace: {}  # the tuner fills this in from the function's choices
trialCommand: python -m archscout.experiment.trial
trialConcurrency: 1
nniManagerIp: 127.0.0.1
tuner:
  className: archscout.experiment.tuner.SearchTuner
  codeDirectory: .
  classArgs:  # any setting in docs/settings.md
    data: demo-images
    space: own_model.py:build  # from this file's folder
    time: 2m
trainingService:
  platform: local
