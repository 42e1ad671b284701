# The bayes strategy as the tuner of an experiment that has nothing else of archscout:
#   nnictl create --config examples/strategy_tuner.yml
experimentName: digits-classifier
searchSpace:
  components: {_type: choice, _value: [8, 16, 32, 64]}
  model:
    _type: choice
    _value:
      - _name: svm
        C: {_type: choice, _value: [0.1, 1, 10, 100]}
        kernel: {_type: choice, _value: [linear, poly, rbf]}
      - _name: neighbours
        n_neighbors: {_type: choice, _value: [1, 3, 9, 27]}
        weights: {_type: choice, _value: [uniform, distance]}
trialCommand: python strategy_tuner.py
trialConcurrency: 2
maxTrialNumber: 20
nniManagerIp: 127.0.0.1
tuner:
  className: general_controller.tuner.StrategyTuner
  codeDirectory: .
  classArgs: {strategy: bayes, optimize_mode: maximize, seed: 0}
trainingService:
  platform: local
