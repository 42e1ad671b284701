# A search on two other machines. docs/workers.md says what they need. Put in your own addresses and paths, and then:
#   ARCHSCOUT_NNI_LISTEN=10.0.0.1 nnictl create --config examples/remote.yml
experimentName: archscout-remote
searchSpace: {}  # the tuner fills this in from the space's declaration
trialCommand: python -m archscout.experiment.trial
trialConcurrency: 2  # workers, over all the machines
nniManagerIp: 10.0.0.1  # this machine, as the others reach it
tuner:
  className: archscout.experiment.tuner.SearchTuner
  codeDirectory: .
  classArgs:  # any setting in docs/settings.md
    data: demo-images
    evaluator: stand-alone
    time: 10m
trainingService:
  platform: remote
  machineList:
    - {host: 10.0.0.2, user: me, sshKeyFile: ~/.ssh/id_ed25519, pythonPath: /home/me/archscout/.venv/bin}
    - {host: 10.0.0.3, user: me, sshKeyFile: ~/.ssh/id_ed25519, pythonPath: /home/me/archscout/.venv/bin}
