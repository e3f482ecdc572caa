# yaml-language-server: $schema=../../roles/schemas/experiment.json
suite: small
teams: [solo, default]
seeds: [1]
cache: true
