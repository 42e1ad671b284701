# NNI's own TPE chooses Nasbench cells, and archscout trains each from scratch. From the repository's root:
#   archscout prepare demo-images --width 8 --set round.passes=4 --out runs/digits
#   nnictl create --config examples/nni_tuners.yml
#   archscout train demo-images --arch runs/digits --time 2m
experimentName: digits-tpe
searchSpaceFile: ../runs/digits/search_space.json
trialCommand: archscout trial ../runs/digits
trialConcurrency: 2
maxTrialNumber: 30
nniManagerIp: 127.0.0.1
tuner:
  name: TPE  # or Random, or Evolution with a population_size well below maxTrialNumber
  classArgs: {optimize_mode: maximize}  # TPE would minimise by default
assessor:
  name: Medianstop
  classArgs: {optimize_mode: maximize}
trainingService:
  platform: local
