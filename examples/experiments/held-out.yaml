# yaml-language-server: $schema=../../roles/schemas/experiment.json
suite: held-out
teams: [solo, redraw, default]
seeds: [0]
cache: true
