- id: devteam-review
  name: devteam review
  description: Runs the tests, the linters, planted bugs and the comparison on what is staged.
  entry: devteam review --staged
  args: [--model, none]
  language: python
  pass_filenames: false
  always_run: true
  verbose: true
  stages: [pre-commit]
  minimum_pre_commit_version: 3.2.0
