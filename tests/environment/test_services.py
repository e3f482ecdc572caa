"""Whole runs on a project whose tests need a service, a variable and a migration."""

import json

import pytest

import devteam
from devteam.core.settings import resolve_settings
from devteam.sandbox.engine import image_name
from tests.samples import APPROVAL, DISCOUNTED, REQUEST, SHOP, commit, file, git
from tests.sandbox.test_services import COUNTER, empty_registry

pytestmark = pytest.mark.runs_pytest
CI = ".github/workflows/ci.yml"
VISIT = """import os, socket

def visit():
    return int(socket.create_connection((os.environ["COUNTER_HOST"], 7000)).recv(9))
"""
MIGRATE = "from counter import visit\nvisit()\n"
# It passes only on a fresh service that has had the migration, and with any discount.
ONCE = """from counter import visit
from shop import price

def test_once():
    assert visit() == 1 and price(20) < 60
"""
PLAIN = "from shop import price\n\ndef test_one():\n    assert price(1) == 3\n"


def workflow(image=None, host="counter"):
    service = {"image": image or image_name(resolve_settings({})), "command": ["python", "-c", COUNTER]}
    steps = [{"run": "python migrate.py"}, {"run": "pytest", "env": {"COUNTER_HOST": host}}]
    steps[0]["env"] = steps[1]["env"]
    return json.dumps({"jobs": {"test": {"services": {"counter": service | {"ports": ["7000"]}}, "steps": steps}}})


@pytest.fixture
def project(docker, model, app):
    files = {"shop.py": SHOP, "counter.py": VISIT, "migrate.py": MIGRATE, "tests/test_shop.py": PLAIN}
    commit(app, {**files, CI: workflow()})
    return app


def test_each_run_and_each_planted_bug_gets_a_fresh_service(project, model, configure):
    configure(strength_seconds=600)
    discount = SHOP.replace("3 * count", "3 * count - (count > 9)")
    model.play(write_tests=file(ONCE, "tests/test_once.py"), code=file(discount, "shop.py"), harden="Nothing to add.")

    result = devteam.change(project, REQUEST)

    assert (result.verdict, result.tests.passed) == ("passed", 2)
    assert 0 < result.strength.caught < result.strength.total


def test_a_pull_request_cannot_choose_the_services_and_fails_on_a_broken_migration(project, model):
    git(project, "switch", "-qc", "feature")
    with empty_registry() as registry:
        broken = f"{MIGRATE}raise SystemExit(f'visitor {{visit()}}')\n"
        commit(project, {"shop.py": DISCOUNTED, "migrate.py": broken, CI: workflow(f"{registry}/other", "elsewhere")})
        model.play(review=APPROVAL)
        result = devteam.review(project, base="main")

    assert result.verdict == "failed"
    assert any("visitor 1" in finding.evidence for finding in result.findings)


def test_a_missing_image_stops_only_the_tests_that_need_it(project, cli):
    with empty_registry() as registry:
        commit(project, {CI: workflow(f"{registry}/counter")})
        unneeded = cli("doctor", project)
        commit(project, {"tests/test_once.py": ONCE})
        needed = cli("doctor", project)

    assert (unneeded.code, needed.code) == (0, 3)
    assert f"{registry}/counter" in unneeded.out and "tests/test_once.py" in needed.out
