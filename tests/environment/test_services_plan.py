"""Which services, variables and migrations are taken from a project's files."""

import json

import pytest

from devteam.core.errors import UsageError
from devteam.core.settings import resolve_settings
from devteam.core.variables import is_allowed_variable
from devteam.environment.services.job import Migration
from devteam.environment.services.plan import plan_services
from devteam.sandbox.protocol import Service, command_variables, plain_files

CI = ".github/workflows/ci.yml"
COMPOSE = """
services:
  proxy: {image: "traefik:3"}
  adminer: {image: adminer, depends_on: [db]}
  mail: {image: axllent/mailpit, ports: ["1025:1025"]}
  cache: {image: "redis:7"}
  db:
    image: postgres:${PG:-17}
    command: postgres -c max_connections=${CONNECTIONS}
    privileged: true
    volumes: [/:/host]
    env_file: .env
    ports: ["127.0.0.1:${DB_PORT:-5433}:5432"]
    environment: ["POSTGRES_PASSWORD=${POSTGRES_PASSWORD:?unset}", FROM_THE_HOST]
    healthcheck: {test: [CMD-SHELL, "pg_isready -d $$POSTGRES_DB"]}
  web:
    build: web
    environment: {API: "http://api"}
  api:
    build: {context: ., dockerfile: api/Dockerfile}
    environment:
      DATABASE_URL: postgresql://postgres:${POSTGRES_PASSWORD}@db/shop
      SENTRY_DSN: ${SENTRY_DSN}
      NODE_ENV: production
"""
SHOP = {
    "compose.yaml": COMPOSE,
    ".env": "POSTGRES_PASSWORD=the-real-one\nSENTRY_DSN=the-real-one\n",
    ".env.example": "CONNECTIONS=50 # or more\nexport POSTGRES_DB='shop'\nPOSTGRES_PASSWORD=\nKEY=<your key>\n",
    "api/requirements.txt": "psycopg[binary]\n",
    "web/package.json": "{}",
}


def plan(files, folder="", toml=""):
    return plan_services(plain_files(files), folder, resolve_settings({}, file_text=toml))


def workflow(*steps, **jobs):
    """`jobs` may add to the job `test`, which has these steps."""
    jobs["test"] = {"steps": [{"run": step} for step in steps], **jobs.get("test", {})}
    return {CI: json.dumps({"jobs": jobs})}


@pytest.mark.parametrize("start, ending", [("", "\n"), ("\ufeff", "\r\n")], ids=["clean", "BOM and CRLF"])
def test_a_compose_file_gives_the_database_and_no_real_value(monkeypatch, start, ending):
    for name in ("PG", "POSTGRES_PASSWORD", "FROM_THE_HOST", "SENTRY_DSN"):
        monkeypatch.setenv(name, "the-real-one")
    found = plan({path: start + text.replace("\n", ending) for path, text in SHOP.items()}, "api")
    password = found.variables["POSTGRES_PASSWORD"]
    own = {"POSTGRES_DB": "shop", "POSTGRES_PASSWORD": password}
    command = ("postgres", "-c", "max_connections=50")
    assert found.services == [Service("db", "postgres:17", command, own, {5433: 5432}, "pg_isready -d $POSTGRES_DB")]
    assert found.variables == {**own, "CONNECTIONS": "50", "DATABASE_URL": f"postgresql://postgres:{password}@db/shop"}
    assert password and "the-real-one" not in repr(found)
    assert password not in repr(found.describe())


@pytest.mark.parametrize(
    "more, folder, names",
    [
        ({}, "web", []),
        ({"api/requirements.txt": "psycopg\ndjango-redis\n"}, "api", ["cache", "db"]),
        (workflow("pytest"), "api", []),
        (workflow("docker compose up -d --wait", "pytest"), "api", ["db"]),
        (workflow("docker compose up -d cache mail proxy", "pytest"), "api", ["cache", "mail"]),
        (workflow("pytest", test={"services": {"store": {"image": "any/image"}}}), "api", ["store"]),
        (workflow("pytest", e2e={"services": {"x": "mongo"}, "steps": [{"run": "npm test"}]}), "api", []),
        (workflow("pytest", b={"services": {"x": "mongo"}, "steps": [{"run": "cd web && npm test"}]}), "web", ["x"]),
        (workflow("pip install pytest", test={"services": {"store": "any/image"}}), "web", []),
        (workflow("scripts/test", test={"services": {"store": "any/image"}}), "", ["store"]),
        ({"compose.test.yaml": "services: {tested: {image: postgres}}"}, "api", ["tested"]),
        ({"compose.yaml": "services: [", "compose.prod.yaml": COMPOSE}, "api", []),
    ],
)
def test_only_what_the_tests_need_is_started(more, folder, names):
    assert [service.name for service in plan(SHOP | more, folder).services] == names


def test_a_guessed_address_goes_with_its_service_and_cis_stays():
    found = plan(SHOP | workflow("docker compose up -d db mail", "DB_NAME=ci pytest"), "api")
    assert found.variables_without(["mail"]) == found.variables
    assert found.variables_without(["db"]) == {"CONNECTIONS": "50", "DB_NAME": "ci"}


def test_the_settings_beat_what_is_detected():
    toml = """test_variables = {CONNECTIONS = "3"}
    services.queue = {image = "nats:2", ports = [4222, "9000:8222"], command = ["-js"]}"""
    found = plan(SHOP, "api", toml)
    assert found.services == [Service("queue", "nats:2", ("-js",), {}, {4222: 4222, 9000: 8222})]
    assert found.variables["CONNECTIONS"] == "3"
    assert not plan(SHOP, "api", "services = {}").services


@pytest.mark.parametrize(
    "toml, cause",
    [
        ('services.db = {image = "postgres", volumes = ["/:/host"]}', "volumes"),
        ('services.db = {image = "../containers/json"}', "image"),
        ('services.db = {image = "postgres", ports = [70000]}', "ports"),
        ('services."a b" = {image = "postgres"}', "a b"),
        ('test_variables = {PYTHONPATH = "."}', "PYTHONPATH"),
    ],
)
def test_a_bad_setting_is_named(toml, cause):
    with pytest.raises(UsageError, match=cause):
        plan({}, toml=toml)


def test_variables_come_from_the_tests_step_and_never_steer_the_runner():
    steering = {"PYTEST_ADDOPTS": "--co", "NODE_OPTIONS": "-r ./x", "UPDATE_SNAPSHOTS": "1", "BASH_ENV": "x"}
    steps = ['echo "STORED=a b" >> $GITHUB_ENV', "export LOST=1", "export A=1\nB=$A C=$HOME D=$(id) pytest"]
    files = workflow(*steps, test={"env": {"STAGE": "ci", "TOKEN": "${{ secrets.TOKEN }}", **steering}})
    found = plan({**files, ".env.example": "STAGE=dev\nTITLE=Shop\nDATABASE_URL=postgres://nowhere\nPATH=/x\n"})
    assert found.variables == {"STAGE": "ci", "TITLE": "Shop", "STORED": "a b", "A": "1", "B": "1"}
    assert found.ignored == sorted([*steering, "PATH"])
    assert not any(map(is_allowed_variable, command_variables("", "", "", "")))


def test_the_steps_that_prepare_the_database_are_migrations():
    steps = [
        "pip install yoyo-migrations",
        "psql -h localhost -f db/schema.sql\npython manage.py makemigrations --check",
        "cd api && ROLE=owner uv run --frozen alembic \\\nupgrade head",
        "bash prestart.sh\nbash lint.sh",
        "pytest",
        "alembic upgrade head --sql",
    ]
    files = {"prestart.sh": "python manage.py migrate", "lint.sh": "# migrate later\nruff check"}
    assert plan(files | workflow(*steps, test={"services": {"db": "postgres"}})).migrations == [
        Migration("psql -h localhost", service="db", input_file="db/schema.sql"),
        Migration("alembic  upgrade head", "api", {"ROLE": "owner"}),
        Migration("bash prestart.sh"),
    ]
    assert not plan(files | workflow(*steps)).migrations


def test_servers_that_a_step_starts_are_services():
    docker_run = "docker run -d --name mysql -v /:/host -e KEY -e DB=$NAME -p 3307:3306 mysql:8 --sql-mode=ANSI"
    steps = [
        {"run": docker_run, "env": {"NAME": "shop"}},
        {"uses": "someone/redis-github-action@1", "with": {"redis-version": "7"}, "if": "matrix.db != 'postgres'"},
        {"run": "docker run -d postgres", "if": "${{ matrix.db == 'postgres' }}"},
        {"run": "docker run -d org/app && docker run --rm postgres psql"},
        {"run": "pytest"},
    ]
    job = {"steps": steps, "strategy": {"matrix": {"db": ["mysql", "postgres"]}}}
    assert plan(workflow(test=job)).services == [
        Service("redis", "redis:7"),
        Service("mysql", "mysql:8", ("--sql-mode=ANSI",), {"DB": "shop"}, {3307: 3306}),
    ]


def test_two_servers_of_one_kind_get_their_published_ports():
    services = {name: {"image": "postgres", "ports": [f"{port}:5432"]} for name, port in [("a", 5432), ("b", 5433)]}
    first, second = plan(workflow("pytest", test={"services": services})).services
    assert (first.ports, second.ports, second.variables) == ({5432: 5432}, {5433: 5433}, {"PGPORT": "5433"})


def test_a_service_that_is_left_out_is_a_gap():
    unknown = {"db": {"image": "postgres:${{ vars.VERSION }}"}}
    built = {"compose.yaml": "services: {db: {build: ./db}}"}
    for files in (workflow("pytest", test={"services": unknown}), built):
        found = plan(files)
        assert not found.services and len(found.gaps) == 1


def test_what_a_settings_class_requires_of_a_secret_file_is_made_up():
    config = """class Settings(BaseSettings):
    model_config = SettingsConfigDict(env_file="../.env")

    project_name: str
    REGION: str = "eu"
    WORKERS: int
"""
    with_class, without = (
        plan_services(plain_files(SHOP | {"api/config.py": text}), "api", resolve_settings({})).variables
        for text in (config, "")
    )
    assert with_class.keys() - without.keys() == {"PROJECT_NAME"}
