# A search of Genetic CNN's stages on CIFAR-10, each trained from scratch in a trial of its own, and then a trained model:
#   cd NAS && nnictl create --config configs/genetic.yml
# The set downloads on first use, unless $ARCHSCOUT_DATA has it. Depth and width suit the time.
experimentName: archscout-genetic
searchSpace: {}  # the tuner fills this in from the space's declaration
trialCommand: python -m archscout.experiment.trial
trialConcurrency: 1
nniManagerIp: 127.0.0.1
tuner:
  className: archscout.experiment.tuner.SearchTuner
  codeDirectory: .
  classArgs:  # any setting in docs/settings.md
    data: cifar10
    space: genetic
    evaluator: stand-alone
    time: 1h
assessor:  # stops weak trials, in place of round.stop_early
  name: Medianstop
  classArgs:
    optimize_mode: maximize
trainingService:
  platform: local
