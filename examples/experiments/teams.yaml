# yaml-language-server: $schema=../../roles/schemas/experiment.json
suite: small
teams: [solo, default]
seeds: [0]
limit: 2      # Remove this for all ten apps.
cache: true
