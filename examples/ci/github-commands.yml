# Save beside the review's workflow, with the same OWNER, variable and secret. It obeys `/devteam` comments and replies to
# findings, and turns an issue with the label `devteam` into a pull request. Only people with write access are obeyed.
name: Commands
on:
  issue_comment:
    types: [created]
  pull_request_review_comment:
    types: [created]
  issues:
    types: [labeled]
permissions:
  contents: write
  issues: read
  pull-requests: write
  statuses: write
jobs:
  command:
    if: >-
      github.event.label.name == 'devteam' || github.event.comment.in_reply_to_id ||
      startsWith(github.event.comment.body, '/devteam')
    runs-on: ubuntu-latest
    steps:
      # The job has secrets, so the pull request is never checked out. devteam fetches it, and runs it only in its sandbox.
      - uses: actions/checkout@v7
        with:
          ref: ${{ github.event.repository.default_branch }}
          fetch-depth: 0
          persist-credentials: false
      - uses: OWNER/devteam@main
        with:
          api-key: ${{ secrets.MODEL_API_KEY }}
          model: ${{ vars.DEVTEAM_MODEL }}
