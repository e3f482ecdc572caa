# yaml-language-server: $schema=../../roles/schemas/experiment.json
world: town
seeds: 2
overrides: {population: 4, days: 1}
sweep:
  memory: [true, false]
