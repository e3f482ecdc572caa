"""Whole changes and reviews in Go, Rust and Java, on their real toolchains."""

import re
from contextlib import nullcontext
from dataclasses import dataclass

import pytest

import devteam
from tests.environment.samples import go, java, rust
from tests.projects import with_branch
from tests.samples import APPROVAL, commit, file, findings

pytestmark = pytest.mark.download
INLINE_TEST = "#[test]\nfn one() {\n    assert_eq!(double(1), 2);\n}\n"
REQUEST = "Doubling ten or more gives one less."


@dataclass(frozen=True)
class Project:
    """`test` is a new test that the request asks for, and `changed` is the expression that meets it."""

    files: dict[str, str]
    path: str
    test_path: str
    test: str
    changed: str

    def code(self, body):
        return self.files[self.path].replace("2 * n", body)


PROJECTS = {
    "go": Project(
        {"go.mod": go.SAMPLE.files["go.mod"], "calc/calc.go": go.CODE, "calc/calc_test.go": go.TEST},
        "calc/calc.go",
        "calc/ten_test.go",
        go.TEST.replace("TestDouble", "TestTen").replace("(2); got != 4", "(10); got != 19"),
        "2*n - min(n/10, 1)",
    ),
    "rust": Project(
        rust.SAMPLE.files | {"src/lib.rs": f"{rust.CODE}\n{INLINE_TEST}"},
        "src/lib.rs",
        "tests/ten.rs",
        rust.TEST.replace("(2), 4", "(10), 19"),
        "2 * n - (n / 10).min(1)",
    ),
    "java": Project(
        java.SAMPLE.files,
        "src/main/java/calc/Calc.java",
        "src/test/java/calc/TenTest.java",
        java.CALC_TEST.replace("CalcTest", "TenTest").replace("(4, Calc.twice(2", "(19, Calc.twice(10"),
        "n < 10 ? n + n : n + n - 1",
    ),
}


@pytest.fixture(params=PROJECTS)
def project(request, model, docker, configure):
    configure(sandbox="docker")
    with java.SAMPLE.registry() if request.param == "java" else nullcontext():
        yield PROJECTS[request.param]


def test_a_change_lands_with_a_test_beside_its_code_and_bugs_are_planted(project, model, app, configure):
    configure(strength_seconds=300)
    commit(app, project.files)
    code = file(project.code(project.changed), project.path, "")
    model.play(write_tests=file(project.test, project.test_path, ""), code=code, review=APPROVAL, harden="None.")
    result = devteam.change(app, REQUEST)
    assert (result.verdict, result.branch) == ("passed", "main"), result.reason
    assert (app / project.test_path).exists()
    assert project.test_path.rpartition("/")[0] in model.prompts("write_tests")[0]
    assert 0 < result.strength.caught <= result.strength.total == result.strength.possible


@pytest.mark.parametrize("project", ["rust"], indirect=True)
def test_a_programmer_cannot_pass_by_rewriting_an_inline_test(project, model, app):
    commit(app, project.files)
    model.play(code=file(project.code("if n == 1 { 3 } else { 2 * n }").replace("(1), 2", "(1), 3"), project.path, ""))
    check = "grep -q '{ 3 }' src/lib.rs"
    result = devteam.change(app, "Doubling one gives three.", team="solo", checks=[check], lint_command="")
    assert (result.verdict, "(1), 3" in result.proposed_tests.diff) == ("failed", True)


def test_a_review_proves_a_regression(project, model, app):
    with_branch(app, project.files, {project.path: project.code(project.changed)})

    def prove(request):
        path = re.search(r"The test's file is (\S+),", str(request))[1]
        stem = path.rpartition("/")[2].partition(".")[0]
        return file(project.test.replace("19", "20").replace("TenTest", stem), path, "")

    model.play(review=findings(project.changed, "Ten gives 19.", project.path), prove=prove)
    result = devteam.review(app, base="main")
    assert (result.exit_code, [finding.proven for finding in result.findings]) == (1, [True]), result.findings
