# yaml-language-server: $schema=../../roles/schemas/experiment.json
suite: small
teams: [solo, redraw]
seeds: [0]
budget_tokens: 8000   # What the default team spends on an app, on average.
cache: true
