suite: [../suites/real-fixes-1.yaml, ../suites/real-fixes-2.yaml]
teams: [default]
sweep:
  effort: [auto, thorough]
