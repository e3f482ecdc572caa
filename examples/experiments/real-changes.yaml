suite: ../suites/real-changes.yaml
teams: [default]
sweep:
  effort: [auto]
