# The published pipeline on Amazon reviews, two classes:
#   cd NAS && nnictl create --config configs/amazon-b.yml
# The set and GloVe download on first use, unless $ARCHSCOUT_DATA has them.
experimentName: archscout-amazon-b
searchSpace: {}  # the tuner fills this in from the space's declaration
trialCommand: python -m archscout.experiment.trial
trialConcurrency: 1
nniManagerIp: 127.0.0.1
tuner:
  className: archscout.experiment.tuner.SearchTuner
  codeDirectory: .
  classArgs:  # any setting in docs/settings.md
    data: amazon-b
    preset: published
    time: 48h
trainingService:
  platform: local
