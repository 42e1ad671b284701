# The published pipeline on Yelp reviews, two classes:
#   cd NAS && nnictl create --config configs/yelp-b.yml
# The set and GloVe download on first use, unless $ARCHSCOUT_DATA has them.
experimentName: archscout-yelp-b
searchSpace: {}  # the tuner fills this in from the space's declaration
trialCommand: python -m archscout.experiment.trial
trialConcurrency: 1
nniManagerIp: 127.0.0.1
tuner:
  className: archscout.experiment.tuner.SearchTuner
  codeDirectory: .
  classArgs:  # any setting in docs/settings.md
    data: yelp-b
    preset: published
    time: 24h
trainingService:
  platform: local
