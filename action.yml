name: devteam review
description: Reviews a pull request, and blocks only on findings that a test has proven.
inputs:
  api-key:
    description: The key of the model service.
  model:
    description: The model, as `PROVIDER:NAME` or as its name at the endpoint, `local` for the embedded one, or `none`.
  base-url:
    description: An OpenAI-compatible endpoint, if not OpenAI's.
  base:
    description: The commit or branch to compare with, in place of the pull request's base.
  fail-on:
    description: "What blocks: proven, critical, major, any or never."
    default: proven
  directory:
    description: The project's folder, in a monorepo.
    default: .
  test-command:
    description: Runs the project's tests, in place of what is detected.
  lint-command:
    description: Runs the project's linters, in place of what is detected.
  setup-command:
    description: Prepares the sandbox once, as root with a network.
  image:
    description: A Docker image with the project's dependencies.
  allow-untested:
    description: Whether to go on although some of the project's tests did not run.
    default: "false"
  post:
    description: Whether to post a review. Annotations are printed either way.
    default: "true"
  github-token:
    description: "Posting needs pull-requests: write and statuses: write. A fix or a pull request needs contents: write."
    default: ${{ github.token }}
runs:
  using: composite
  steps:
    - uses: astral-sh/setup-uv@v10.0.1
      with:
        enable-cache: false
        # Not the checkout, where the change could set uv's configuration.
        working-directory: ${{ github.action_path }}
    - id: environment
      uses: actions/cache/restore@v5
      with:
        path: ${{ runner.temp }}/devteam-images
        key: devteam-never-an-exact-match
        restore-keys: devteam-${{ runner.os }}-${{ runner.arch }}-
    - id: review
      shell: bash
      # Inputs arrive as variables, so that none can become shell code.
      env:
        API_KEY: ${{ inputs.api-key }}
        BASE_URL: ${{ inputs.base-url }}
        DEVTEAM_MODEL: ${{ inputs.model }}
        DEVTEAM_IMAGE: ${{ inputs.image }}
        GITHUB_TOKEN: ${{ inputs.github-token }}
        BASE: ${{ inputs.base }}
        FAIL_ON: ${{ inputs.fail-on }}
        TEST_COMMAND: ${{ inputs.test-command }}
        LINT_COMMAND: ${{ inputs.lint-command }}
        SETUP_COMMAND: ${{ inputs.setup-command }}
        ALLOW_UNTESTED: ${{ inputs.allow-untested }}
        DIRECTORY: ${{ inputs.directory }}
        POST: ${{ inputs.post }}
        ISSUE: ${{ github.event.issue.html_url }}
        IS_FORK: ${{ github.event.pull_request && github.event.pull_request.head.repo.full_name != github.repository }}
        # A review reads settings and teams from the base branch only, which the change cannot edit.
        DEVTEAM_TRUST: "1"
        DEVTEAM_IMAGE_CACHE: ${{ runner.temp }}/devteam-images
      run: |
        flags=()
        case $DEVTEAM_MODEL in
          anthropic:*) variable=ANTHROPIC_API_KEY ;;
          google:*) variable=GEMINI_API_KEY ;;
          openrouter:*) variable=OPENROUTER_API_KEY ;;
          ollama:*) variable=OLLAMA_API_KEY ;;
          *) variable=OPENAI_API_KEY ;;
        esac
        if [ -n "$API_KEY" ]; then export "$variable=$API_KEY"; fi
        if [ -n "$TEST_COMMAND" ]; then flags+=(--test-command "$TEST_COMMAND"); fi
        if [ -n "$LINT_COMMAND" ]; then flags+=(--lint-command "$LINT_COMMAND"); fi
        if [ -n "$SETUP_COMMAND" ]; then flags+=(--setup-command "$SETUP_COMMAND"); fi
        devteam() { uv run --directory "$GITHUB_ACTION_PATH" --frozen --no-dev devteam "$1" "$GITHUB_WORKSPACE/$DIRECTORY" "${@:2}"; }
        # There is nothing to review, so this only builds the images that pull requests will share.
        if [[ $GITHUB_EVENT_NAME =~ ^(push|schedule)$ && -z $BASE ]]; then devteam doctor "${flags[@]}"; exit; fi
        if [ "$ALLOW_UNTESTED" = true ]; then flags+=(--allow-untested); fi
        # GitHub gives a fork's pull request no secrets.
        if [ "$IS_FORK" = true ] && [ -z "$API_KEY" ] && [ "$DEVTEAM_MODEL" != local ]; then
          flags+=(--model none)
        elif [ -n "$BASE_URL" ]; then
          flags+=(--base-url "$BASE_URL")
        fi
        if [ "$GITHUB_EVENT_NAME" = issues ]; then devteam change "$ISSUE" --pr "${flags[@]}"; exit; fi
        if [ -n "$BASE" ]; then flags+=(--base "$BASE"); fi
        if [ "$POST" = true ]; then flags+=(--post); fi
        devteam review --fail-on "$FAIL_ON" --format github "${flags[@]}"
    # An image's name is the hash of what defines it, so the names of those that were used make the cache's key.
    # A comment's job could write to the default branch's cache too, but its images are defined by a pull request.
    - id: used
      if: ${{ !cancelled() && (github.event_name == 'push' || github.event_name == 'schedule') && github.ref_name == github.event.repository.default_branch }}
      shell: bash
      env:
        IMAGES: ${{ runner.temp }}/devteam-images
      run: |
        mkdir -p "$IMAGES"
        find "$IMAGES" -name '*.tar' ! -newer "$GITHUB_EVENT_PATH" -delete
        if [ -n "$(ls "$IMAGES")" ]; then
          echo "key=devteam-$RUNNER_OS-$RUNNER_ARCH-$(ls "$IMAGES" | sha256sum | cut -c1-32)" >>"$GITHUB_OUTPUT"
        fi
    - if: ${{ !cancelled() && steps.used.outputs.key && steps.used.outputs.key != steps.environment.outputs.cache-matched-key }}
      uses: actions/cache/save@v5
      with:
        path: ${{ runner.temp }}/devteam-images
        key: ${{ steps.used.outputs.key }}
