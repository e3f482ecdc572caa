"""Whole changes and reviews in Go, Rust and Java, on their real toolchains."""

import re
from dataclasses import dataclass

import pytest

import devteam
from tests.environment.samples import go
from tests.projects import with_branch
from tests.samples import APPROVAL, commit, file, findings

pytestmark = pytest.mark.download
REQUEST = "Doubling ten or more gives one less."


@dataclass(frozen=True)
class Project:
    """`test` is a new test that the request asks for, and `{name}` in it stands for its file's stem."""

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
}


@pytest.fixture(params=PROJECTS)
def project(request, model, docker, configure):
    configure(sandbox="docker")
    return PROJECTS[request.param]


def test_a_change_lands_with_a_test_beside_its_code_and_bugs_are_planted(project, model, app, configure):
    configure(strength_seconds=300)
    commit(app, project.files)
    code = file(project.code(project.changed), project.path, "")
    model.play(write_tests=file(project.test, project.test_path, ""), code=code, review=APPROVAL, harden="None.")
    result = devteam.change(app, REQUEST)
    assert (result.verdict, result.branch) == ("passed", "main"), result.reason
    assert (app / project.test_path).exists()
    assert project.test_path.rpartition("/")[0] in model.prompts("write_tests")[0]
    assert 0 < result.strength.caught < result.strength.total == result.strength.possible


def test_a_review_proves_a_regression(project, model, app):
    with_branch(app, project.files, {project.path: project.code(project.changed)})

    def prove(request):
        path = re.search(r"The test's file is (\S+),", str(request))[1]
        stem = path.rpartition("/")[2].partition(".")[0]
        return file(project.test.replace("19", "20").replace("TenTest", stem), path, "")

    model.play(review=findings(project.changed, "Ten gives 19.", project.path), prove=prove)
    result = devteam.review(app, base="main")
    assert (result.exit_code, [finding.proven for finding in result.findings]) == (1, [True]), result.findings
