# yaml-language-server: $schema=../../roles/schemas/experiment.json
world: rehearsal
seeds: [1]
overrides: {days: 4}
