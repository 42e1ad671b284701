# A search of the hierarchical cells of Liu et al. on CIFAR-10, with shared weights, and then a trained model:
#   cd NAS && nnictl create --config configs/hierarchical.yml
# The set downloads on first use, unless $ARCHSCOUT_DATA has it. Depth and width suit the time.
experimentName: archscout-hierarchical
searchSpace: {}  # the tuner fills this in from the space's declaration
trialCommand: python -m archscout.experiment.trial
trialConcurrency: 1
nniManagerIp: 127.0.0.1
tuner:
  className: archscout.experiment.tuner.SearchTuner
  codeDirectory: .
  classArgs:  # any setting in docs/settings.md
    data: cifar10
    space: hierarchical
    evaluator: shared
    time: 1h
trainingService:
  platform: local
