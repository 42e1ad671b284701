# The published pipeline on Yahoo! Answers:
#   cd NAS && nnictl create --config configs/yahoo.yml
# The set and GloVe download on first use, unless $ARCHSCOUT_DATA has them.
experimentName: archscout-yahoo
searchSpace: {}  # the tuner fills this in from the space's declaration
trialCommand: python -m archscout.experiment.trial
trialConcurrency: 1
nniManagerIp: 127.0.0.1
tuner:
  className: archscout.experiment.tuner.SearchTuner
  codeDirectory: .
  classArgs:  # any setting in docs/settings.md
    data: yahoo
    preset: published
    time: 36h
trainingService:
  platform: local
