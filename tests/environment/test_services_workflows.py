"""What is read from CI files."""

import pytest

from devteam.environment.workflows import Step, jobs_of
from devteam.sandbox.protocol import Service, plain_files

GITHUB = """
on: push
env: {LEVEL: 3.10, TOKEN: "${{ secrets.TOKEN }}", KEY: public}
defaults: {run: {working-directory: ./api}}
jobs:
  shared: {uses: ./.github/workflows/other.yml}
  broken: {steps: [1, 2]}
  test:
    strategy:
      matrix:
        db: [16, 17]
        include: [{db: 17, flag: late}, {db: 16, flag: early}]
    env:
      KEY: ${{ secrets.KEY }}
    services:
      db:
        image: postgres:${{ matrix.db }}
        env: {POSTGRES_PASSWORD: pw, OTHER: "${{ secrets.OTHER }}"}
        ports: [5433:5432]
        volumes: [/:/host]
        options: --privileged --health-cmd "pg_isready -U app" --health-retries 5
    steps:
      - uses: actions/setup-python@v5
        with: {python-version: "${{ env.LEVEL }}"}
      - run: pytest --${{ matrix.flag }} ${{ github.sha }}
        working-directory: web
        env:
          PORT: ${{ job.services.db.ports[5432] }}
"""
GITLAB = """
variables: {POSTGRES_DB: shop, URL: "postgres://postgres/$POSTGRES_DB", TOKEN: $CI_JOB_TOKEN}
.base: &base
  services: [postgres:16, {name: valkey/valkey:8, alias: cache, command: [--save, ""]}]
  before_script: [cd api]
test:
  extends: .base
  script: [!reference [.other, script], pytest]
lint:
  <<: *base
  services: []
  script: ruff check
"""


@pytest.mark.parametrize("saved", [GITHUB, "\ufeff" + GITHUB.replace("\n", "\r\n")], ids=["clean", "BOM and CRLF"])
def test_a_github_job_has_only_literal_values(saved):
    (job,) = jobs_of(plain_files({".github/workflows/ci.yml": saved, ".github/workflows/bad.yml": "a: [b"}))
    assert job.steps == (
        Step("", "api", {"LEVEL": "3.10"}, "actions/setup-python@v5", {"python-version": "3.10"}),
        Step("pytest --early ${{ github.sha }}", "web", {"LEVEL": "3.10", "PORT": "5432"}),
    )
    database = Service("db", "postgres:16", (), {"POSTGRES_PASSWORD": "pw"}, {5433: 5432}, "pg_isready -U app")
    assert job.services == (database,)


def test_a_gitlab_job_has_what_it_inherits():
    test, lint = jobs_of(plain_files({".gitlab-ci.yml": GITLAB}))
    variables = {"POSTGRES_DB": "shop", "URL": "postgres://postgres/shop"}
    assert test.steps == (Step("pytest", "api", variables),)
    assert test.services == (
        Service("postgres", "postgres:16", (), variables),
        Service("cache", "valkey/valkey:8", ("--save", ""), variables, aliases=("valkey-valkey",)),
    )
    assert (lint.steps, lint.services) == ((Step("ruff check", "api", variables),), ())
