"""A Node.js project's tests run on the version that it pins, or do not count as run."""

import pytest

import devteam
from devteam.environment.conda import Choice
from devteam.environment.node.versions import pin_of
from devteam.sandbox.protocol import plain_files
from tests.conftest import need
from tests.projects import NODE_TEST, SCRIPT, package_json, with_branch
from tests.samples import commit, file

PROJECT = {"index.js": SCRIPT, "test/calc.test.js": NODE_TEST, "package.json": package_json()}
NEEDS_NODE_21 = "exports.double = (n) => 2 * Object.groupBy([n], () => 'all').all[0];\n"


@pytest.mark.download
def test_code_that_needs_a_newer_node_than_the_pinned_one_fails(model, app, docker):
    with_branch(app, PROJECT | {".nvmrc": "18\n"}, {"index.js": NEEDS_NODE_21})
    result = devteam.review(app, base="main", sandbox=docker)
    assert [finding.failing_test for finding in result.findings] == ["test/calc.test.js::calc > doubles"]
    assert "Object.groupBy is not a function" in result.findings[0].evidence


@pytest.mark.download
@pytest.mark.parametrize(("pinned", "minor"), [("20.11.1", "20.9"), ("20.0", "20.1")])
def test_the_nearest_minor_version_stands_in_and_is_named(model, app, docker, pinned, minor):
    version_test = f'test("version", () => assert.ok(process.version.startsWith("v{minor}.")));'
    files = PROJECT | {".nvmrc": pinned, "test/calc.test.js": NODE_TEST + version_test}
    with_branch(app, files, {"index.js": NEEDS_NODE_21})
    events = []
    result = devteam.review(app, base="main", sandbox=docker, on_event=events.append)
    assert (result.exit_code, result.tests.passed, len(result.findings)) == (1, 1, 1)
    assert any(f"so Node.js {minor}." in getattr(event, "text", "") for event in events)


@pytest.mark.parametrize("each_sandbox", [pytest.param("docker", marks=pytest.mark.download), "process"], indirect=True)
def test_tests_do_not_count_as_run_if_the_pinned_version_cannot_be_had(model, app, each_sandbox):
    with_branch(app, PROJECT | {".nvmrc": "999\n"}, {"index.js": NEEDS_NODE_21})
    result = devteam.review(app, base="main", sandbox=each_sandbox)
    assert (result.exit_code, [entry.path for entry in result.not_run], model.requests) == (3, ["."], [])
    assert "Node.js 999 (.nvmrc)" in result.not_run[0].cause


def test_a_change_that_pins_another_version_does_not_pass_on_the_old_one(model, app):
    commit(app, PROJECT)
    reply = file("999\n", ".nvmrc", "text")
    model.play(code=reply, fix=reply)
    result = devteam.change(app, "Pin Node.js.", team="solo", checks=["test -f .nvmrc"], sandbox=need("process"))
    assert result.verdict == "failed"
    assert any("Node.js 999 (.nvmrc)" in check.actual for check in result.checks if check.kind == "existing")


def engines(text):
    return {"package.json": package_json(engines={"node": text})}


RELEASES = ["16.20.2", "18.17.1", "18.20.4", "20.9.0", "24.16.0"]


@pytest.mark.parametrize(
    ("files", "allowed"),
    [
        ({".nvmrc": "# Ours\r\nv18 # LTS\r\n"}, "18.17.1 18.20.4"),
        ({".nvmrc": "lts/Iron"}, "20.9.0"),
        ({".nvmrc": "lts/unheard-of"}, ""),
        ({".node-version": "18.17.0"}, "18.17.1"),
        ({".tool-versions": "python 3.12.1\nnodejs 20.9.0\n"}, "20.9.0"),
        ({"mise.toml": '[tools]\nnode = "16"'}, "16.20.2"),
        ({"package.json": package_json(volta={"node": "20.9.0"}), ".nvmrc": "18"}, "20.9.0"),
        ({".nvmrc": "16"} | engines(">=18"), "16.20.2"),
        ({".nvmrc": "lts/*"} | engines("20.x"), "20.9.0"),
        (engines("^18.18 || >= 22"), "18.20.4 24.16.0"),
        (engines(">16 <=20"), "18.17.1 18.20.4 20.9.0"),
        (engines("16 - 18.17"), "16.20.2 18.17.1"),
        (engines("~18.17.0"), "18.17.1"),
        (engines("*"), " ".join(RELEASES)),
    ],
)
def test_the_versions_that_a_project_accepts(files, allowed):
    assert list(filter(pin_of(plain_files(files), [""]).allows, RELEASES)) == allowed.split()


@pytest.mark.parametrize("files", [{}, {".nvmrc": "node"}, {".nvmrc": "\n"}, engines("any"), {"package.json": "["}])
def test_what_names_no_version_pins_none(files):
    assert pin_of(plain_files(files), [""]) is None


def test_the_nearest_pin_counts_and_projects_that_share_a_sandbox_must_agree():
    files = plain_files({".nvmrc": "18", "new/.nvmrc": "20", "exact/.nvmrc": "18.17.0"})
    assert pin_of(files, ["new"]).allows("20.9.0")
    wanted = [choice.specs for choice in pin_of(files, ["old", "exact"]).choices[:2]]
    assert wanted == [("nodejs ==18.17.0",), ("nodejs >=18.17.0,<18.18.0",)]
    assert pin_of(files, ["old", "new"]).choices == []


@pytest.mark.parametrize("files", [{".nvmrc": "20.11"}, {".nvmrc": "v20.11.1"}, engines("20.11.1"), engines("~20.11")])
def test_an_earlier_minor_version_stands_in_before_a_later_one(files):
    stand_ins = pin_of(plain_files(files), [""]).choices[-2:]
    assert stand_ins == [Choice(("nodejs 20.*,<20.12",), "highest"), Choice(("nodejs 20.*,>20.11",), "lowest-direct")]


@pytest.mark.parametrize("text", ["20", "^20.11", ">=20.11", "20.11 || 18.2"])
def test_nothing_stands_in_for_a_range(text):
    assert len(pin_of(plain_files(engines(text)), [""]).choices) == 1


@pytest.mark.parametrize(
    ("versions", "command", "is_pinned"),
    [
        ("14", "npm test", True),
        ("[12.x, '14.x']", "yarn test", True),
        ("[14, 22]", "npm test", False),
        ("[14, lts/*]", "npm test", False),
        ("14", "npm publish", False),
    ],
)
def test_a_project_that_its_ci_tests_only_on_old_versions_gets_the_newest_of_them(versions, command, is_pinned):
    workflow = f"matrix:\n  node: {versions}\nwith:\n  node-version: ${{{{ matrix.node }}}}\nrun: {command}\n"
    pin = pin_of(plain_files({".github/workflows/ci.yml": workflow}), [""])
    assert (pin and (pin.allows("14.21.3"), pin.allows("24.0.0"))) == ((True, False) if is_pinned else None)
