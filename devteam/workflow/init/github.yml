# Set the variable DEVTEAM_MODEL to PROVIDER:NAME, and the secret MODEL_API_KEY to that provider's key.
name: Review
on:
  pull_request:
  merge_group:
  push:  # This builds the images that pull requests share.
    branches: [main, master]
permissions:
  contents: read
  pull-requests: write
  statuses: write
jobs:
  review:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v7
        with:
          fetch-depth: 0
          persist-credentials: false
      - uses: OWNER/devteam@REF
        with:
          api-key: ${{ secrets.MODEL_API_KEY }}
          model: ${{ vars.DEVTEAM_MODEL }}
