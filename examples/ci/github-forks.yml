# Save beside the review's workflow, with the same OWNER, variable and secret. After a fork's review without a model has
# passed, this reviews it with yours and posts the result. Strangers then spend your tokens, so set a budget in devteam.toml.
name: Review of a fork
on:
  workflow_run:
    workflows: [Review]
    types: [completed]
permissions:
  contents: read
  pull-requests: write
  statuses: write
jobs:
  review:
    if: >-
      github.event.workflow_run.event == 'pull_request' && github.event.workflow_run.conclusion == 'success' &&
      github.event.workflow_run.head_repository.full_name != github.repository
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v7
        with:
          fetch-depth: 0
          persist-credentials: false
      - uses: OWNER/devteam@main
        with:
          api-key: ${{ secrets.MODEL_API_KEY }}
          model: ${{ vars.DEVTEAM_MODEL }}
