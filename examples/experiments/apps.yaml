# Seven apps of 100 to 600 lines, for a capable model. The specs and hidden checks are model-written.
suite: ../suites/apps
teams: [default]
