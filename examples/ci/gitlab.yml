# Add to .gitlab-ci.yml. As CI variables, set DEVTEAM_MODEL (PROVIDER:NAME), that provider's key, and
# DEVTEAM_SOURCE (git+https://.../devteam). For comments, also GITLAB_TOKEN: an access token with the scope api.
review:
  image: python:3.12
  services: [docker:dind]
  rules:
    - if: $CI_PIPELINE_SOURCE == "merge_request_event"
  variables:
    GIT_DEPTH: "0"
    DEVTEAM_TRUST: "1"  # A review reads settings and teams from the target branch only.
    DOCKER_HOST: tcp://docker:2375
    DOCKER_TLS_CERTDIR: ""
  before_script:
    - pip install "$DEVTEAM_SOURCE"
  script:
    - git fetch origin "$CI_MERGE_REQUEST_TARGET_BRANCH_NAME"
    - devteam review --base FETCH_HEAD ${GITLAB_TOKEN:+--post} --format gitlab > gl-code-quality-report.json
  artifacts:
    when: always
    reports:
      codequality: gl-code-quality-report.json

# GitLab shows a merge request's report only by comparison with one of the target branch.
review-baseline:
  image: busybox
  rules:
    - if: $CI_COMMIT_BRANCH == $CI_DEFAULT_BRANCH
  script:
    - echo "[]" > gl-code-quality-report.json
  artifacts:
    reports:
      codequality: gl-code-quality-report.json
