# yaml-language-server: $schema=../../roles/schemas/experiment.json
world: market
seeds: [1]
overrides: {days: 3}
