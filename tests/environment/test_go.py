"""Go projects: what is detected, which Go runs, and how each test's result is read."""

import json

import pytest

from devteam.core.secrets import Secrets
from devteam.core.settings import resolve_settings
from devteam.environment.conventions import app_in
from devteam.environment.detect import detect
from devteam.environment.go.modules import go_fetch, wanted_go
from devteam.environment.go.results import read_go_test
from devteam.sandbox.docker import connect
from devteam.sandbox.engine import ensure_image
from devteam.sandbox.protocol import plain_files
from devteam.storage.event_log import EventLog
from tests.environment.compiled import prepare, prepared, statuses
from tests.environment.registries import go_module, serving
from tests.environment.samples.go import CODE, SAMPLE, TEST

MODULE = "module example.test/calc\n"
REQUIRING = f"{MODULE}go 1.24\nrequire (\n\texample.test/helper v1.0.0 // indirect\n)\n"
MODULES = SAMPLE.files | {
    "go.work": "go 1.24\nuse (\n\t. // Ours\n\t./api\n)\n",
    "inner/a_test.go": "",
    "inner/testdata/b_test.go": "",
    "api/go.mod": MODULE,
    "api/api_test.go": "",
    "apart/go.mod": MODULE,
    "apart/apart_test.go": "",
    "tools/go.mod": REQUIRING,
    "tools/tools.go": "",
    "examples/go.mod": MODULE,
    "examples/example_test.go": "",
}


def test_each_module_with_tests_is_a_suite_and_a_folder_has_only_its_own_tests():
    environment = detect(plain_files(MODULES), "")
    assert [(suite.folder, suite.tests, suite.variables) for suite in environment.suites_with_tests] == [
        ("", ("calc_test.go", "inner/a_test.go"), ""),
        ("apart", ("apart/apart_test.go",), "GOWORK=off "),
        ("api", ("api/api_test.go",), ""),
    ]
    assert (environment.fetches, environment.unclaimed) == ([], [])
    assert [suite.tests for suite in detect(plain_files(MODULES), "inner").suites_with_tests] == [("inner/a_test.go",)]


@pytest.mark.parametrize(
    ("lines", "first_choice", "least", "named"),
    [
        ("", "go-nocgo", (), "1.22.1 1.23.4"),
        ("go 1.13", "go-nocgo", (1, 13, 0), "1.22.1 1.23.4"),
        ("go 1.22 // go 1.99", "go-nocgo 1.22.*,>=1.22.0", (1, 22, 0), "1.22.1 1.23.4"),
        ("go 1.22.1\r\ntoolchain go1.23.4\r\n", "go-nocgo 1.23.*,>=1.22.1", (1, 22, 1), "1.23.4"),
        ("go 1.23rc1\ntoolchain default", "go-nocgo 1.23.*,>=1.23.0", (1, 23, 0), "1.23.4"),
    ],
)
def test_the_versions_that_are_asked_for_and_those_that_are_no_stand_in(lines, first_choice, least, named):
    wanted = wanted_go(plain_files({"go.mod": f"\ufeff{MODULE}{lines}"}), [""])
    assert (wanted.choices[0].specs, wanted.least) == ((first_choice,), least)
    assert list(filter(wanted.is_named, ["1.22.1", "1.23.4"])) == named.split()


def test_a_fetch_gets_no_code_and_of_the_users_settings_only_where_to_fetch_from(tmp_path, monkeypatch):
    (tmp_path / "env").write_text("GOPROXY=http://127.0.0.1:9\nGOPRIVATE=old.test\nGOFLAGS=-toolexec=run\n")
    monkeypatch.setenv("GOENV", str(tmp_path / "env"))
    monkeypatch.setenv("GOPRIVATE", "new.test")
    monkeypatch.delenv("GOPROXY", raising=False)
    fetch = go_fetch(plain_files(SAMPLE.files | {"go.mod": REQUIRING, "go.sum": ""}), "")
    assert {path for path in fetch.files if not path.startswith(".")} == {"go.mod", "go.sum"}
    settings = [fetch.variables.get(name) for name in ("GOPROXY", "GOPRIVATE", "GOFLAGS")]
    assert settings == ["http://127.0.0.1:9", "new.test", None]


def test_vendored_modules_are_not_downloaded():
    files = SAMPLE.files | {"go.mod": REQUIRING}
    vendored = files | {"vendor/modules.txt": ""}
    assert ["mod download" in go_fetch(plain_files(some), "").command for some in (files, vendored)] == [True, False]


def test_examples_run_the_modules_program():
    main = "package main\n\nfunc main() {}\n"
    files = plain_files(SAMPLE.files | {"gen.go": f"//go:build ignore\n{main}", "cmd/calc/main.go": main})
    assert app_in("Go", files, "").run_command == "go run ./cmd/calc"


def test_before_go_1_24_a_package_that_does_not_compile_has_its_message_on_standard_error():
    report = "FAIL\tm/a [build failed]\nstderr\t# m/b\nstderr\tb.go:1: other\nstderr\t# m/a [m/a.test]\n"
    report += "stderr\ta_test.go:3: undefined: Triple\ntests\tm/a\t/app/a_test.go\nfunc TestA(t *testing.T) {\nend\n"
    [result] = read_go_test(report)
    assert (result.id, result.outcome) == ("/app/a_test.go", "not_run")
    assert ("Triple" in result.text, "other" in result.text) == (True, False)


def test_a_package_that_fails_after_its_tests_have_passed_has_a_failing_test():
    events = [{"Action": "pass", "Package": "m", "Test": "TestA"}, {"Action": "fail", "Package": "m"}]
    report = "\n".join([*map(json.dumps, events), "tests\tm\ta_test.go", "func TestA(", "func TestMain(", "end"])
    results = {result.id: result.outcome for result in read_go_test(report)}
    assert results == {"a_test.go::TestA": "passed", "a_test.go::TestMain": "failed"}


@pytest.mark.parametrize("report", ['{"Action":"start","Package":"m"}\n', "stderr\tgo: errors parsing go.mod\nend\n"])
def test_a_report_that_is_cut_off_or_has_only_gos_error_is_refused(report):
    with pytest.raises(ValueError):
        list(read_go_test(report))


def test_tests_do_not_count_as_run_with_an_image_that_lacks_go(docker):
    files = plain_files(SAMPLE.files)
    with prepared(files, image=ensure_image(connect(), resolve_settings({}), EventLog(None, None, Secrets()))) as suite:
        [test] = suite.project_tests.all(files).tests.values()
    assert (test.status, "Go 1.24 (go.mod)" in test.details) == ("not_run", True)


KINDS = """package calc_test

import ("fmt"; "testing"; "example.test/helper")

func TestTable(t *testing.T) {
    t.Run("good one", func(t *testing.T) {})
    t.Run("bad", func(t *testing.T) { t.Error("wrong <value>") })
}
func TestSkipped(t *testing.T) { t.Skip() }
/*
func TestInAComment(t *testing.T) {}
*/
func Example() {
    fmt.Println(helper.Two())
    // Output: 2
}
"""
ENDS = """package ends

import ("os"; "testing")

var _ = os.Exit

func TestA(t *testing.T) {}
func TestB(t *testing.T) { %s }
func TestC(t *testing.T) {}
"""
WITH_C = 'package helper\n\n// int two() { return 2; }\nimport "C"\n\nfunc Two() int { return int(C.two()) }\n'


@pytest.mark.download
def test_a_module_with_a_dependency_in_docker(docker, monkeypatch):
    paths, sums = go_module("example.test/helper", "v1.0.0", {"go.mod": "module example.test/helper\n", "a.go": WITH_C})
    texts = SAMPLE.files | {
        "go.mod": REQUIRING,
        "go.sum": sums,
        "a_windows_test.go": TEST,
        "kinds_test.go": KINDS,
        "exits/a_test.go": ENDS % "os.Exit(3)",
        "panics/a_test.go": ENDS % 'panic("boom")',
        "broken/a_test.go": ENDS % "Triple()",
    }
    files = plain_files(texts)
    with serving(paths) as url:
        monkeypatch.setenv("GOPROXY", url)
        with prepared(files) as suite:
            run = suite.project_tests.all(files)
            expected = {
                "calc_test.go::TestDouble": "passed",
                "kinds_test.go::TestTable": "failed",
                "kinds_test.go::TestTable/good_one": "passed",
                "kinds_test.go::TestTable/bad": "failed",
                "kinds_test.go::TestSkipped": "skipped",
                "kinds_test.go::Example": "passed",
                "broken/a_test.go": "not_run",
            }
            for folder in ("exits", "panics"):
                for name, status in {"TestA": "passed", "TestB": "failed", "TestC": "not_run"}.items():
                    expected[f"{folder}/a_test.go::{name}"] = status
            assert statuses(run) == expected, run.outcome
            assert "wrong <value>" in run.tests["kinds_test.go::TestTable/bad"].details
            assert "boom" in run.tests["panics/a_test.go::TestB"].details
            assert "undefined: Triple" in run.tests["broken/a_test.go"].details
            assert (run.outcome.exit_code, "wrong <value>\n" in run.outcome.stdout) == (1, True)

            edited = files | plain_files({"calc.go": CODE.replace("2 *", "3 *")})
            [test] = suite.project_tests.only(edited, ["calc_test.go"]).values()
            assert (test.id, test.status) == ("calc_test.go::TestDouble", "failed")
            compiled = suite.sandbox.run("go build -v example.test/helper net/http", 300)
            assert (compiled.exit_code, compiled.stderr) == (0, ""), "They are to be in the cache."
            checked = suite.sandbox.run("gofmt -l calc.go kinds_test.go && go vet .", 300)
            assert (checked.exit_code, checked.stdout) == (0, "kinds_test.go\n")

            prepare(suite, files, test_command="cd panics && go test -run TestA")
            assert statuses(suite.project_tests.all(files)) == {"panics/a_test.go::TestA": "passed"}
