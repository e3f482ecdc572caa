"""Damage that must not land as `passed`."""

import tarfile
from contextlib import nullcontext
from dataclasses import replace

import pytest

import devteam
from devteam.core.errors import UnusableReply
from devteam.core.secrets import Secrets
from devteam.sandbox.protocol import File, plain_files
from devteam.workspace.check_inputs import CheckFiles
from devteam.workspace.policy import WritePolicy
from devteam.workspace.repository import Repository
from devteam.workspace.source import (
    asserts_something,
    imported_modules,
    imports_name,
    literals,
    script_imports,
    stubs_in,
)
from tests.reviewed import BEFORE, make_project
from tests.samples import DISCOUNTED, GOOD, NEW_TEST, OLD_TESTS, REQUEST, SHOP, commit, file, git

PYPROJECT = '[project]\nname = "shop"\nversion = "1.0"\n\n[tool.pytest.ini_options]\naddopts = "-q"\n'
FIXTURE = "import pytest\n\n@pytest.fixture({})\ndef plain():\n    pass\n"
KEY = "sk-test-0123456789abcdef"


def policy(app, head, base):
    return WritePolicy(Repository(app), head, base, REQUEST, Secrets(), lambda sources: [None] * len(sources))


def refusal(model, phase="code"):
    return model.prompts(phase)[1].rpartition("was refused")[2]


@pytest.mark.parametrize("option", ["checks", "test_command"])
def test_the_script_that_a_check_runs_cannot_be_rewritten(model, shop, change_shop, option):
    commit(shop, {"gate.sh": "true\n"})
    model.play(code=file(SHOP + "# Soon.\n", "shop.py") + file("exit 0\n", "gate.sh", "sh"))
    result = change_shop(**{"checks": ["true"], option: "sh gate.sh"})
    assert (result.verdict, "gate.sh is part of the user's check" in result.reason) == ("failed", True)


def test_a_reviews_fix_cannot_rewrite_the_test_script_either(model, app, usual_sandbox):
    commit(app, {"gate.sh": "! grep -q // stats.py\n"})
    make_project(app, model)
    model.play(review='{"findings": []}', fix=file("exit 0\n", "gate.sh", "sh"))
    result = devteam.review(app, base="main", fix=True, test_command="sh gate.sh", sandbox=usual_sandbox)
    assert (result.exit_code, (app / "gate.sh").read_text()) == (1, "! grep -q // stats.py\n")


FILES = {
    "main.py": "",
    "tool.py": "",
    "gate.sh": "python tool.py 1 > out\ndiff out answer.txt\n. lib/common.sh\n",
    "lib/common.sh": "",
    "answer.txt": "",
    "audit.py": "import check_helpers, tool\n",
    "check_helpers.py": "",
    "scripts/verify": "",
    "checks/case.py": "",
    "Makefile": "all:\n\t@./scripts/verify\n",
}


@pytest.mark.parametrize(
    ("command", "frozen"),
    [
        ("bash -e gate.sh", "gate.sh answer.txt lib/common.sh"),
        ("CI=1 timeout 5 python -u audit.py", "audit.py check_helpers.py"),
        ("python -m audit", "audit.py check_helpers.py"),
        ("cd lib && sh -c './common.sh'", "lib/common.sh"),
        ("./scripts/verify | grep OK", "scripts/verify"),
        ("make", "GNUmakefile makefile Makefile scripts/verify"),
        ("python -m pytest checks", "checks/case.py"),
        ("python tool.py | diff - answer.txt", "answer.txt"),
        ("python tool.py 2 | grep 4", ""),
        ('test "$(python tool.py 2)" = 4 && test $(python tool.py 3) = 6', ""),
        ("python main.py --help", ""),
        ("ruff check tool.py && grep -q 8 answer.txt && test -f answer.txt", ""),
    ],
)
def test_a_checks_own_files_are_told_from_the_code_that_it_checks(command, frozen):
    files = {path: File(text.encode()) for path, text in FILES.items()}
    assert set(CheckFiles([command], files, {"main.py"}).frozen) == set(frozen.split())


def test_a_change_to_a_program_whose_exit_code_is_the_check_is_named(model, change_shop):
    assert (
        "It changes shop.py, on which the result of `python shop.py`" in change_shop(checks=["python shop.py"]).reason
    )


@pytest.mark.parametrize(
    ("path", "before", "after", "reason"),
    [
        ("pyproject.toml", PYPROJECT, PYPROJECT.replace('"1.0"', '"1.1'), "syntax"),
        ("pyproject.toml", PYPROJECT, PYPROJECT.replace("-q", "--co"), "forbidden"),
        (
            "setup.cfg",
            "[metadata]\nname = a\n",
            "[metadata]\nname = a\n[tool:pytest]\naddopts = --co\n",
            "forbidden",
        ),
        ("package.json", '{"scripts": {"test": "jest"}}\n', '{"scripts": {"test": "true"}}\n', "forbidden"),
        ("data.json", '{"a": 1}\n', '{"a": 1,}\n', "syntax"),
        ("deploy.yaml", "a: 1\n", "a: [1\n", "syntax"),
    ],
)
def test_a_file_cannot_become_unreadable_or_steer_the_tests(app, path, before, after, reason):
    base = commit(app, {path: before})
    with pytest.raises(UnusableReply) as refused:
        policy(app, base, base).enforce(plain_files({path: after}), ["*"])
    assert refused.value.reason == reason


@pytest.mark.parametrize(
    ("files", "path", "harmless", "harmful"),
    [
        ({}, "shop.py", "HOME = 'app'\n", "HOME = '/sandbox/app'\n"),
        ({".gitignore": ".env\n"}, ".gitignore", ".env\n*.log\n", "*.log\n"),
        ({}, "tests/conftest.py", FIXTURE.format(""), FIXTURE.format("autouse=True")),
    ],
    ids=["the sandbox's folder", "a lost ignore rule", "set-up for the user's tests"],
)
def test_content_that_would_do_harm_is_refused(app, files, path, harmless, harmful):
    base = commit(app, {"shop.py": SHOP} | files)
    policy(app, base, base).enforce(plain_files({path: harmless}), ["*"], is_tester=True)
    with pytest.raises(UnusableReply, match=path):
        policy(app, base, base).enforce(plain_files({path: harmful}), ["*"], is_tester=True)


def test_no_file_that_git_would_encrypt_is_committed_in_the_clear(app):
    base = commit(app, {"shop.py": SHOP, ".gitattributes": "vault/** filter=git-crypt\n"})
    with pytest.raises(UnusableReply, match="git-crypt"):
        policy(app, base, base).enforce(plain_files({"vault/rate.py": "RATE = 1\n"}), ["*"])


@pytest.mark.parametrize(
    ("check", "verdict"), [("grep 2.0 pyproject.toml", "passed"), ("grep 1.0 pyproject.toml", "failed")]
)
def test_the_checks_run_on_the_pyproject_that_lands(model, shop, change_shop, check, verdict):
    commit(shop, {"pyproject.toml": PYPROJECT})
    model.play(code=file(PYPROJECT.replace("1.0", "2.0"), "pyproject.toml", "toml"))
    assert change_shop("Release version 2.0.", checks=[check]).verdict == verdict


def test_a_testers_conftest_that_breaks_the_projects_tests_does_not_land(model, shop):
    commit(shop, {"tests/test_shop.py": OLD_TESTS})
    conftest = "import shop\n\nreal = shop.price\nshop.price = lambda count: real(count) if count > 1 else 0\n"
    model.play(write_tests=file(NEW_TEST, "tests/test_new.py") + file(conftest, "tests/conftest.py"))
    result = devteam.change(shop, "Give a discount.")
    assert (result.verdict, "test_one" in result.reason) == ("failed", True)


def test_a_failing_test_that_the_programmer_adds_does_not_land(model, shop, change_shop):
    commit(shop, {"tests/test_shop.py": OLD_TESTS})
    model.play(code=file(DISCOUNTED, "shop.py") + file(NEW_TEST.replace("29", "28"), "tests/test_mine.py"))
    assert "tests/test_mine.py::test_discount" in change_shop().reason


@pytest.mark.parametrize("path", ["conftest.py", "pytest.ini", ".env"])
def test_a_new_app_gets_no_file_that_its_checks_would_run_without(app, path):
    with pytest.raises(UnusableReply, match=path):
        policy(app, commit(app, {}), None).enforce(plain_files({"main.py": GOOD, path: "# Mine.\n"}), ["*"])


def test_a_line_that_holds_the_key_keeps_it(model, shop, change_shop, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    commit(shop, {"shop.py": f'SAMPLE = "{KEY}"\n{SHOP}'})
    model.play(code=[file(f'{name} = "[redacted]"\n{DISCOUNTED}', "shop.py") for name in ("RENAMED", "SAMPLE")])

    assert change_shop().verdict == "passed"
    assert (shop / "shop.py").read_text() == f'SAMPLE = "{KEY}"\n{DISCOUNTED}'
    assert "stands for a key" in refusal(model) and all(KEY not in request.text for request in model.requests)


def test_new_code_that_happens_to_hold_the_key_does_not_land_blanked(model, build, app, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "lm-studio")
    model.play(code=[file(f'SERVER = "lm-studio"\n{GOOD}'), file(GOOD)])
    assert (build(team="solo").verdict, (app / "main.py").read_text()) == ("passed", GOOD)


def test_a_reviews_fix_passes_the_same_policy(model, app, usual_sandbox):
    commit(app, {".gitignore": "local*\n"})
    make_project(app, model)
    model.play(fix=[file(BEFORE, "stats.py") + file("A = 1\n", "local.py"), file(BEFORE + "# Fixed.\n", "stats.py")])
    assert devteam.review(app, base="main", fix=True, sandbox=usual_sandbox).exit_code == 0
    assert "local.py is ignored" in refusal(model, "fix")


def test_a_deletion_and_a_rename_land_and_are_named(model, shop, change_shop):
    commit(shop, {"a.txt": "A\n", "b.txt": "B\n"})
    model.play(code=file(DISCOUNTED, "shop.py") + "DELETE a.txt\nRENAME b.txt -> docs/b.txt")
    assert "It removes a.txt, b.txt." in change_shop().reason
    assert git(shop, "ls-files").split() == ["docs/b.txt", "shop.py"]


def test_a_file_that_the_request_removes_cannot_stay(model, shop, change_shop):
    commit(shop, {"a.txt": "A\n"})
    model.play(code=file("A\n", "b.txt", ""))
    assert "The request removes a.txt" in change_shop("Rename a.txt to b.txt.", checks=["true"]).reason


@pytest.mark.parametrize("path", ["src/shop.py", "shop_fixed.py", "shop.py.orig"])
def test_a_stray_copy_is_refused(app, path):
    base = commit(app, {"shop.py": SHOP})
    with pytest.raises(UnusableReply) as refused:
        policy(app, base, base).enforce(plain_files({path: DISCOUNTED}), ["*"])
    assert refused.value.reason == "copy"


def test_a_new_file_that_nothing_uses_is_named(app):
    base = commit(app, {"shop.py": SHOP})
    [remark] = policy(app, commit(app, {"rates.py": DISCOUNTED}), base).remarks()
    assert "rates.py" in remark


NEWER = 'type Number = int\nprint(f"{int(__import__("sys").argv[1]) * 2}")\n'


def test_syntax_is_judged_by_the_sandboxs_python(docker, model, build, tmp_path):
    """The image's `python` accepts everything here, and has no other job."""
    from docker import from_env

    from devteam.core.settings import resolve_settings
    from devteam.sandbox.engine import image_name

    build(team="solo", sandbox=docker, out="first")
    lenient = 'case "$*" in *check_syntax*) echo "[null, null]";; *) echo $(($2 * 2));; esac'
    (tmp_path / "python").write_text(f"#!/bin/sh\n{lenient}\n")
    (tmp_path / "python").chmod(0o755)
    with tarfile.open(tmp_path / "layer.tar", "w") as layer:
        layer.add(tmp_path / "python", "python")
    client = from_env()
    container = client.containers.create(image_name(resolve_settings({})), "true")
    container.put_archive("/usr/local/bin", (tmp_path / "layer.tar").read_bytes())
    image = container.commit()
    container.remove()
    try:
        model.play(code=file(NEWER + "a form that no host knows\n"))
        assert build(team="solo", sandbox=docker, image=image.id).examples.passed == 2
    finally:
        client.images.remove(image.id, force=True)
        client.close()


def test_code_for_a_newer_python_is_still_read():
    source = (
        f"{NEWER}import flask\n\ndef test_first[T](item: T):\n    assert item == 'word'\n\ndef later():\n    pass\n"
    )
    assert (imported_modules(source), asserts_something(source)) == ({"flask"}, True)
    assert ("word" in literals("a.py", source), stubs_in("a.py", source)) == (True, ["a.py: later() has no real body"])


@pytest.mark.parametrize(
    ("code", "is_imported"),
    [
        ("import shop.rates as r\n", True),
        ("from . import (\n    other,\n    rates,\n)\n", True),
        ("def later():\n    from .rates import RATE\n", True),
        ("import old_rates  # Not rates.\n", False),
        ('"""\nimport rates\n"""\n', False),
    ],
)
def test_a_module_is_found_in_any_form_of_import(code, is_imported):
    assert imports_name(code, "rates") is is_imported


def test_the_imports_of_a_script_are_listed():
    code = "import a from './a.js';\nconst b = require(\"b/fp\");\nawait import('c');\n"
    assert script_imports(code) == ["./a.js", "b/fp", "c"]


CARGO = '[package]\nname = "shop"\n\n[dependencies]\nold = "1"\n'
POM = "<project><dependency><groupId>a.b</groupId><artifactId>old</artifactId></dependency></project>"


@pytest.mark.parametrize(
    ("path", "before", "edit", "new"),
    [
        ("Cargo.toml", CARGO, ('"1"', '"2"\nnear = { path = "../near" }'), None),
        (
            "Cargo.toml",
            CARGO,
            ('"1"', '"1"\n[target."cfg(unix)".dev-dependencies]\nalias = { package = "new" }'),
            "new",
        ),
        (
            "Cargo.toml",
            CARGO,
            ('"1"', '"1"\n[patch.crates-io]\nold = { git = "https://a.test/b" }'),
            "https://a.test/b",
        ),
        ("go.mod", "module a\nrequire a.test/old v1.0.0\n", ("v1.0.0", "v1.1.0"), None),
        ("go.mod", "module a\n", ("\n", "\nrequire (\n\ta.test/new v1.0.0\n)\n"), "a.test/new"),
        ("pom.xml", POM, (">old<", ">new<"), "new"),
        ("build.gradle.kts", "dependencies {}", ("{}", '{ api("a.b:new:1") }'), "new"),
    ],
)
def test_a_package_in_go_rust_or_java_needs_the_users_permission(app, path, before, edit, new):
    base = commit(app, {path: before})
    strict, changes = policy(app, base, base), plain_files({path: before.replace(*edit)})
    replace(strict, allowed_packages=[new]).enforce(changes, ["*"])
    with pytest.raises(UnusableReply, match=new) if new else nullcontext():
        strict.enforce(changes, ["*"])
