name: devteam review
description: Reviews a pull request, and blocks only on findings that a test has proven.
inputs:
  api-key:
    description: The key of the model service.
  model:
    description: The model's name, or `local` for the embedded one.
  base-url:
    description: An OpenAI-compatible endpoint, if not OpenAI's.
  base:
    description: The commit or branch to compare with.
    default: ${{ github.event.pull_request.base.sha }}
  fail-on:
    description: "What blocks: proven, critical, major, any or never."
    default: proven
  test-command:
    description: Runs the project's tests, in place of pytest.
  image:
    description: A Docker image with the project's dependencies.
  post:
    description: Whether to post a review. Annotations are printed either way.
    default: "true"
  github-token:
    description: "Posting needs pull-requests: write."
    default: ${{ github.token }}
runs:
  using: composite
  steps:
    - uses: astral-sh/setup-uv@v6
      with:
        enable-cache: false
        # Not the checkout, where the change could set uv's configuration.
        working-directory: ${{ github.action_path }}
    - shell: bash
      # Inputs arrive as variables, so that none can become shell code.
      env:
        OPENAI_API_KEY: ${{ inputs.api-key }}
        OPENAI_BASE_URL: ${{ inputs.base-url }}
        DEVTEAM_MODEL: ${{ inputs.model }}
        DEVTEAM_IMAGE: ${{ inputs.image }}
        GITHUB_TOKEN: ${{ inputs.github-token }}
        BASE: ${{ inputs.base }}
        FAIL_ON: ${{ inputs.fail-on }}
        TEST_COMMAND: ${{ inputs.test-command }}
        POST: ${{ inputs.post }}
      run: |
        flags=(--base "$BASE" --fail-on "$FAIL_ON" --format github)
        if [ -n "$TEST_COMMAND" ]; then flags+=(--test-command "$TEST_COMMAND"); fi
        if [ "$POST" = true ]; then flags+=(--post); fi
        uv run --directory "$GITHUB_ACTION_PATH" --frozen --no-dev devteam review "$GITHUB_WORKSPACE" "${flags[@]}"
