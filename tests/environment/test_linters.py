"""Which linters a project has, how they are started, at which versions, and what their output says."""

import json

import pytest

from devteam.environment.detect import detect
from devteam.environment.linters.find import add_linters
from devteam.environment.linters.output import problems_in
from devteam.environment.linters.settings import changed_settings
from devteam.environment.linters.tools import UNKNOWN_TOOL
from devteam.sandbox.protocol import plain_files

PYTHON = {"src/calc/__init__.py": "", "tests/test_calc.py": "def test_it(): pass\n", "setup.py": ""}
NODE = {"src/index.ts": "", "src/index.test.ts": "", "tsconfig.json": "{}"}
HOOKS = """\
exclude: ^docs/
repos:
  - repo: https://example.invalid/ruff
    rev: 76e47323a83cd9795e4ff9a1de1c0d2eef610f17  # frozen: v0.11.11
    hooks:
      - {id: ruff, args: [--fix, --select, "E,F"], exclude: _old}
      - {id: ruff-format, stages: [manual]}
  - repo: https://example.invalid/mypy
    rev: v1.10.0
    hooks:
      - {id: mypy, files: ^src/, args: [--strict], additional_dependencies: [types-six==1.16, "x @ file:///x"]}
  - repo: https://example.invalid/spelling
    rev: v2.0
    hooks: [{id: codespell}]
"""


def linters_of(texts, folder="", command=None):
    files = plain_files(texts)
    environment = detect(files, folder)
    add_linters(environment, files, command)
    return environment.linters


def commands_of(texts, folder=""):
    return [one.shown(folder) for one in linters_of(texts, folder) if one.tool is not UNKNOWN_TOOL]


def workflow(*steps, env=None):
    job = {"steps": [{"run": step} if isinstance(step, str) else step for step in steps], "env": env or {}}
    return {".github/workflows/ci.yml": json.dumps({"jobs": {"lint": job}})}


def package(scripts, *tools):
    scripts = {"test": "vitest run", **scripts}
    return NODE | {"package.json": json.dumps({"scripts": scripts, "devDependencies": dict.fromkeys(tools, "1")})}


@pytest.mark.parametrize(
    ("step", "commands"),
    [
        ("uv run --extra mypy ruff check --output-format github --fix src", ["ruff check src"]),
        ("python -m black --check --diff -l 100 src tests", ["black -l 100 src tests"]),
        ("poetry run mypy --config-file setup.py -p calc", ["mypy --config-file setup.py -p calc"]),
        ("mypy --ignore-missing-imports src ${{ inputs.more }}", ["mypy --ignore-missing-imports src"]),
        ("flake8 . --select=E9 --count\nflake8 . --exit-zero", ["flake8 --select=E9 ."]),
        ("pylint $(git ls-files '*.py')", ["pylint --recursive=y ."]),
        ("mypy --python-version=3.13 src\nmypy --python-version=3.9 src", ["mypy --python-version=3.9 src"]),
        ("pip install mypy ruff && echo mypy && mypy --version", []),
        ("mypy src || true", []),
    ],
)
def test_commands_in_a_workflow(step, commands):
    assert commands_of(PYTHON | workflow(step)) == commands


def test_commands_are_followed_into_make_and_scripts():
    files = {"Makefile": "SRC = src\nall: types\n\t@sh ci/style.sh\ntypes:\n\tmypy $(SRC)\nother:\n\tpylint src\n"}
    files["ci/style.sh"] = 'DIRS="src tests"\n${PREFIX}flake8 $DIRS\n'
    assert commands_of(PYTHON | files | workflow("make all")) == ["flake8 src tests", "mypy src"]


@pytest.mark.parametrize("saved", [str, lambda text: "\ufeff" + text.replace("\n", "\r\n")])
def test_hooks_give_versions_arguments_and_files(saved):
    files = PYTHON | {".pre-commit-config.yaml": saved(HOOKS), "docs/conf.py": "", "src/calc/_old.py": ""}
    ruff, mypy, other = linters_of(files)
    assert (ruff.options, ruff.packages) == (("--select", "E,F"), ("ruff==0.11.11",))
    assert ruff.select(files) == ["setup.py", "src/calc/__init__.py", "tests/test_calc.py"]
    assert (mypy.options, mypy.packages) == (("--strict",), ("mypy==1.10.0", "types-six==1.16"))
    assert mypy.select(files) == ["src/calc/__init__.py", "src/calc/_old.py"]
    assert (other.tool, other.call) == (UNKNOWN_TOOL, "codespell")


GROUPS = '[tool.mypy]\n[dependency-groups]\ndev = ["mypy>=1", "types-six", "sphinx"]\n'
LOCK = '[[package]]\nname = "mypy"\nversion = "1.4.1"\n'
TOX = "[testenv:types]\ndeps =\n  -r types.txt\n  attrs\ncommands = mypy {posargs:src}\n"


@pytest.mark.parametrize(
    ("files", "packages"),
    [
        ({"pyproject.toml": GROUPS}, ("mypy>=1", "types-six")),
        ({"pyproject.toml": GROUPS, "uv.lock": LOCK}, ("mypy==1.4.1", "types-six")),
        ({"pyproject.toml": GROUPS, "uv.lock": LOCK} | workflow("uvx mypy@1.2.0 src"), ("mypy==1.2.0", "types-six")),
        ({"tox.ini": TOX, "types.txt": "mypy==1.3.0  # why\n"}, ("mypy==1.3.0", "attrs")),
        (workflow("pip install -U mypy==1.5.0 types-six", "mypy src"), ("mypy==1.5.0", "types-six")),
        ({"mypy.ini": "[mypy]\n"}, ("mypy",)),
    ],
)
def test_the_projects_version_is_chosen(files, packages):
    [mypy] = linters_of(PYTHON | files)
    assert (mypy.shown(), mypy.packages) == ("mypy src", packages)


def test_settings_that_are_left_over_start_nothing():
    settings = {"setup.cfg": "[flake8]\n[isort]\n", "pyproject.toml": "[tool.ruff.format]\n"}
    assert commands_of(PYTHON | settings) == ["ruff check .", "flake8 .", "isort .", "ruff format ."]
    assert commands_of(PYTHON | settings | workflow("ruff check .")) == ["ruff check ."]


def test_scripts_of_a_package():
    scripts = {
        "lint": "run-s lint:js lint:css",
        "lint:js": "eslint --cache -f json --max-warnings 0 'src/**/*.ts'",
        "lint:css": "own-checker styles",
        "lint:fix": "eslint --fix .",
        "format": "prettier --write src",
    }
    files = package(scripts, "eslint", "prettier", "typescript")
    expected = ["npx eslint --max-warnings 0 'src/**/*.ts'", "npx tsc --noEmit", "npx prettier --write src"]
    assert commands_of(files) == expected
    assert not any(linter.packages for linter in linters_of(files))
    assert [one.call for one in linters_of(files) if one.tool is UNKNOWN_TOOL] == ["own-checker styles"]


def test_a_project_in_a_folder_has_its_own_linters_and_the_roots():
    files = {f"{folder}/{path}": text for folder in ("api", "cli") for path, text in PYTHON.items()}
    steps = ["ruff check .", *({"run": "mypy src", "working-directory": folder} for folder in ("api", "cli"))]
    assert commands_of(files | workflow(*steps), "api") == ["(cd .. && ruff check .)", "mypy src"]


@pytest.mark.parametrize(
    ("files", "commands"),
    [
        ({"go.mod": "module calc\n", "calc.go": ""}, ["go vet ./...", "gofmt -w ."]),
        (
            {"Cargo.toml": "", "src/lib.rs": ""}
            | workflow("cargo +nightly clippy --tests\ncargo fmt -- --check", env={"RUSTFLAGS": "-D warnings"}),
            ["cargo clippy --tests -- -Dwarnings", "cargo fmt"],
        ),
        ({"pom.xml": "<a>spotless-maven-plugin</a>", "checkstyle.xml": "", "A.java": ""}, ["mvn spotless:apply"]),
        ({"build.gradle": "plugins {\n  id 'checkstyle'\n}", "A.java": ""}, ["gradle checkstyleMain checkstyleTest"]),
    ],
)
def test_other_languages(files, commands):
    assert commands_of(files) == commands


def test_a_lint_command_gets_the_tools_that_it_names_and_an_empty_one_nothing():
    *installed, own = linters_of(PYTHON, command="flake8 src")
    assert ([one.packages for one in installed], own.shown()) == ([("flake8",)], "flake8 src")
    assert linters_of(PYTHON | {"ruff.toml": ""}, command="") == []


@pytest.mark.parametrize("name", [".pre-commit-config.yaml", "tox.ini", "tox.toml", "package.json", "Makefile"])
@pytest.mark.parametrize("text", ["repos: [1, {repo: 2, hooks: [[]]}]", '{"scripts": [1]}', "[x\nlint:\n\t'a"])
def test_a_broken_file_hides_no_other_linter(name, text):
    assert commands_of(PYTHON | {"ruff.toml": "", name: text}) == ["ruff check ."]


def test_only_a_linters_own_settings_count_as_changed():
    before = PYTHON | {"pyproject.toml": "[tool.ruff]\n[project]\nname = 'a'\n"}

    def changed(edits):
        return changed_settings(linters_of(before), plain_files(before), plain_files(before | edits))

    assert changed({"pyproject.toml": "[tool.ruff]\n[project]\nname = 'b'\n", "mypy.ini": ""}) == []
    edits = {"pyproject.toml": "[tool.ruff]\nexclude = ['src']\n", "src/.ruff.toml": "", ".gitignore": "src"}
    assert changed(edits) == sorted(edits)


@pytest.mark.parametrize(
    ("output", "rule"),
    [
        ("(a)/b.c:7: [F401] `os` imported but unused", "F401"),
        ("./(a)/b.c:7:1: E302 expected 2 blank lines", "E302"),
        ('(a)/b.c:7: error: Bad "x"  [arg-type]\n(a)/b.c:7: note: See the manual', "arg-type"),
        (
            "  /app/web/(a)/b.c:7:5 - error: Bad (reportReturnType)\n  /app/web/(a)/b.c:8:1 - warning: Hm",
            "reportReturnType",
        ),
        ("(a)/b.c(7,3): error TS2322: Type 'x' is not assignable.\n  More.", "TS2322"),
        ("\n/app/web/(a)/b.c\n  7:5  error    Unexpected var  no-var\n  8:1  warning  Hm  no-console\n", "no-var"),
        (
            "(a)/b.c:7:3: No debugger [Error/eslint(no-debugger)]\n(a)/b.c:8:1: Hm [Warning/eslint(x)]",
            "Error/eslint(no-debugger)",
        ),
        ("::error title=lint/noVar,file=(a)/b.c,line=7,endLine=7,col=1,endColumn=2::No var.", "lint/noVar"),
        ("F841 Unused\n  --> (a)/b.c:7:5\n   |", "F841"),
        ("\x1b[1mweb/(a)/b.c\x1b[0m:7:5: error: length comparison to zero\r\n/usr/lib/x.c:1: error: Not ours", ""),
        ("[ERROR] (a)/b.c:[7,5] (naming) MethodName: Bad name", ""),
        ("[ant:checkstyle] [WARN] /app/web/(a)/b.c:7:5: Bad name [MethodName]", "MethodName"),
    ],
)
def test_forms_of_output(output, rule):
    problems = problems_in(output, plain_files({"web/(a)/b.c": ""}), "web", "/app", with_warnings=False)
    assert [(one.path, one.line, one.rule) for one in problems] == [("web/(a)/b.c", 7, rule)]


def test_a_role_is_told_to_format_single_files():
    linters = linters_of({"go.mod": "module a\n", "a.go": "package a\n"})
    assert [linter.shown(for_a_role=True) for linter in linters] == ["go vet ./...", "gofmt -w -e FILES"]
