"""Rust projects: what is detected, which Rust runs, and how each test's result is read."""

import json
import tomllib

import pytest

from devteam.checks.runners.tests import test_script as script_of
from devteam.environment.conventions import app_in
from devteam.environment.detect import detect
from devteam.environment.rust.crates import Crates, users_sources
from devteam.environment.rust.packages import wanted_rust
from devteam.environment.rust.results import read_cargo_test
from devteam.sandbox.protocol import plain_files
from tests.environment.compiled import prepare, prepared, statuses
from tests.environment.registries import crate, serving
from tests.environment.samples.rust import CODE, MANIFEST, SAMPLE, TEST

INLINE = "#[cfg(test)]\nmod tests {\n    #[test]\n    fn works() {}\n}\n"
WORKSPACE = {
    "Cargo.toml": '[workspace]\nmembers = ["crates/*"]\nexclude = ["tools"]\n',
    "crates/calc/Cargo.toml": MANIFEST,
    "crates/calc/src/lib.rs": CODE + INLINE,
    "crates/calc/tests/calc.rs": TEST,
    "crates/calc/tests/common/mod.rs": "",
    "crates/calc/fuzz/Cargo.toml": MANIFEST + "[workspace]\n",
    "crates/calc/fuzz/src/main.rs": "",
    "tools/gen/Cargo.toml": MANIFEST,
    "tools/gen/src/main.rs": INLINE,
    "third/dep/Cargo.toml": MANIFEST,
    "third/dep/.cargo-checksum.json": "{}",
    "third/dep/src/lib.rs": INLINE,
}
CALC_TESTS = ("crates/calc/src/lib.rs", "crates/calc/tests/calc.rs")


@pytest.mark.parametrize(
    ("folder", "suites"),
    [
        ("", [("", "cargo test --workspace", CALC_TESTS), ("tools/gen", "cargo test", ("tools/gen/src/main.rs",))]),
        ("crates", [("crates/calc", "cargo test", CALC_TESTS)]),
        ("crates/calc", [("crates/calc", "cargo test", CALC_TESTS)]),
    ],
)
def test_a_workspace_is_one_suite_and_a_members_folder_has_only_its_own_tests(folder, suites):
    found = detect(plain_files(WORKSPACE), folder).suites_with_tests
    assert [(suite.folder, suite.command, suite.tests) for suite in found] == suites


@pytest.mark.parametrize(
    ("files", "specs", "named"),
    [
        ({}, ["rust >=1"], "1.70.0 1.75.1 1.96.0"),
        ({"rust-toolchain": "stable\r\n"}, ["rust >=1"], "1.70.0 1.75.1 1.96.0"),
        ({"Cargo.toml": MANIFEST + 'rust-version = "1.68"'}, ["rust >=1.68.0"], "1.70.0 1.75.1 1.96.0"),
        ({"rust-toolchain": "1.70\r\n"}, ["rust <1.71,>=1", "rust >=1.70,>=1"], "1.70.0"),
        (
            {"rust-toolchain.toml": '\ufeff[toolchain]\r\nchannel = "1.75.0" # Ours\r\n'},
            ["rust ==1.75.0,>=1", "rust <1.76,>=1", "rust >=1.75,>=1"],
            "1.75.1",
        ),
        ({"rust-toolchain.toml": '[toolchain]\nchannel = "nightly-2024-05-01"'}, ["rust >=1"], ""),
    ],
)
def test_the_versions_that_are_asked_for_and_those_that_are_no_stand_in(files, specs, named):
    wanted = wanted_rust(plain_files(SAMPLE.files | files), [""])
    assert [choice.specs[0] for choice in wanted.choices] == specs
    assert list(filter(wanted.is_named, ["1.70.0", "1.75.1", "1.96.0"])) == named.split()


def test_a_member_inherits_the_least_version():
    root = {"Cargo.toml": WORKSPACE["Cargo.toml"] + '[workspace.package]\nrust-version = "1.80"'}
    assert wanted_rust(plain_files(WORKSPACE | root), ["crates/calc"]).least == (1, 80, 0)


def test_the_layer_follows_the_manifests_and_vendored_code_but_not_the_projects_code():
    config = '[source.crates-io]\nreplace-with = "ours"\n[source.ours]\ndirectory = "vendor"\n'
    files = SAMPLE.files | {"Cargo.toml": MANIFEST + '[dependencies]\ndep = "1"', ".cargo/config.toml": config}
    files["vendor/dep/src/lib.rs"] = ""
    changes = [{}, {"src/lib.rs": "", "tests/new.rs": ""}, {"vendor/dep/src/lib.rs": "// Edited"}, {"Cargo.lock": ""}]
    keys = [Crates(plain_files(files | change), [""]).key for change in changes]
    assert [key == keys[0] for key in keys] == [True, True, False, False]
    assert Crates(plain_files(SAMPLE.files), [""]).key is None


def test_only_the_sources_of_the_users_configuration_are_passed_on(tmp_path, monkeypatch):
    monkeypatch.setenv("CARGO_HOME", str(tmp_path))
    (tmp_path / "config.toml").write_text(
        '[source.crates-io]\nreplace-with = "work"\n[registries.work]\nindex = "sparse+http://127.0.0.1/"\n'
        'token = "secret"\n[build]\nrustc-wrapper = "sccache"\n'
    )
    assert tomllib.loads(users_sources()) == {
        "source": {"crates-io": {"replace-with": "work"}},
        "registries": {"work": {"index": "sparse+http://127.0.0.1/"}},
    }


def test_examples_run_the_packages_program():
    files = plain_files(SAMPLE.files | {"src/bin/tool.rs": ""})
    assert app_in("Rust", files, "").run_command == "cargo run --quiet --bin tool"


@pytest.mark.parametrize("report", ["running 1 test\n", "error: failed to parse manifest\n\ndevteam-report\nend\n"])
def test_a_report_that_is_cut_off_or_has_only_cargos_error_is_refused(report):
    with pytest.raises(ValueError):
        list(read_cargo_test(report))


LIBRARY = """/// ```
/// assert_eq!(calc::double(2), 4);
/// ```
///
/// ```ignore
/// no code
/// ```
pub fn double(n: i32) -> i32 { helper::TWO * n }
mod parts;
#[cfg(test)]
#[path = "odd_name.rs"]
mod checks;
"""
PARTS = """#[cfg(test)]
mod tests {
    #[test] fn fails() { println!("test fake ... ok"); assert_eq!(1, 2, "one is not two"); }
    #[test] #[ignore = "slow"] fn ignored() {}
    #[test] #[should_panic] fn panics() { panic!() }
}
"""
EXITS = "#[test] fn a() {}\n#[test] fn b() { std::process::exit(0) }\n#[test] fn c() {}\n"
# The dependency is built only where there is no network, and only once.
BUILD_SCRIPT = """fn main() {
    let devices = std::fs::read_to_string("/proc/net/dev").unwrap();
    assert!(!devices.contains("eth") && std::env::var("DEVTEAM_OFFLINE").is_ok());
}
"""
NEEDS = (
    '[dependencies]\nhelper = "1"\nextra = { version = "2", optional = true }\n[dev-dependencies]\nbencher = "0.8"\n'
)


@pytest.mark.download
def test_a_workspace_with_dependencies_in_docker(docker, tmp_path, monkeypatch):
    texts = {
        "Cargo.toml": '[workspace]\nmembers = ["calc"]\nresolver = "2"\n',
        "calc/Cargo.toml": MANIFEST + NEEDS,
        "calc/src/lib.rs": LIBRARY,
        "calc/src/parts/mod.rs": PARTS,
        "calc/src/odd_name.rs": "#[test] fn moved() {}\n",
        "calc/tests/calc.rs": TEST,
        "calc/tests/exits.rs": EXITS,
    }
    files, paths = plain_files(texts), {}
    with serving(paths) as url:
        paths |= crate(url, "helper", "1.0.0", {"src/lib.rs": "pub const TWO: i32 = 2;", "build.rs": BUILD_SCRIPT})
        monkeypatch.setenv("CARGO_HOME", str(tmp_path))
        config = f'[source.crates-io]\nreplace-with = "ours"\n[source.ours]\nregistry = "sparse+{url}/"\n'
        (tmp_path / "config.toml").write_text(config)
        with prepared(files) as suite:
            [gap] = suite.provider.lacking
            assert "bencher, extra" in gap
            run = suite.project_tests.all(files)
            assert statuses(run) == {
                "calc/src/lib.rs::doctest double": "passed",
                "calc/src/lib.rs::doctest double (2)": "skipped",
                "calc/src/odd_name.rs::checks::moved": "passed",
                "calc/src/parts/mod.rs::parts::tests::fails": "failed",
                "calc/src/parts/mod.rs::parts::tests::ignored": "skipped",
                "calc/src/parts/mod.rs::parts::tests::panics": "passed",
                "calc/tests/calc.rs::doubles": "passed",
                "calc/tests/exits.rs::a": "passed",
                "calc/tests/exits.rs::b": "failed",
                "calc/tests/exits.rs::(the other tests)": "not_run",
            }, run.outcome
            assert "one is not two" in run.tests["calc/src/parts/mod.rs::parts::tests::fails"].details

            broken = files | plain_files({"calc/tests/new.rs": "#[test] fn new() { calc::triple(1); }"})
            [new] = suite.project_tests.new_file(broken, "calc/tests/new.rs", None, files).not_run
            assert (new.id, "triple" in new.details) == ("calc/tests/new.rs", True)
            assert list(suite.project_tests.only(broken, ["calc/tests/calc.rs"])) == ["calc/tests/calc.rs::doubles"]

            # As planted bugs do it: many runs in one load, judged by the exit code.
            [own], exit_codes = detect(files, "").suites_with_tests, []
            suite.load(files)
            for edit, name in [("", "calc"), ("", "exits"), ("s/TWO \\*/TWO -/", "calc"), ("s/TWO -/TWO */", "calc")]:
                script = script_of(own, [f"{suite.sandbox.app_folder}/calc/tests/{name}.rs"])
                edited = f"sed -i '{edit}' calc/src/lib.rs; export TMPDIR=$(mktemp -d)\n{script}"
                exit_codes.append(suite.sandbox.run(edited, 300).exit_code)
            assert exit_codes == [0, 101, 101, 0]
            assert suite.sandbox.run("cargo fmt --version && cargo clippy -p calc", 300).exit_code == 0

            prepare(suite, files, test_command="cd calc && cargo test -q --test calc -- --nocapture")
            assert statuses(suite.project_tests.all(files)) == {"calc/tests/calc.rs::doubles": "passed"}


def test_a_failure_loses_rusts_hint_on_backtraces_which_would_read_as_a_missing_variable():
    artifact = {"reason": "compiler-artifact", "executable": "/t/calc-1", "profile": {"test": True}}
    artifact["target"] = {"name": "calc", "src_path": "/app/src/lib.rs"}
    hint = "note: run with `RUST_BACKTRACE=1` environment variable to display a backtrace"
    output = "     Running unittests src/lib.rs (t/calc-1)\n\nrunning 1 test\ntest a ... FAILED\n\nfailures:\n\n"
    output += f"---- a stdout ----\nboom\n{hint}\n\nfailures:\n    a\n\ntest result: FAILED.\n"
    built = json.dumps(artifact, separators=(",", ":"))
    [result] = read_cargo_test(f"{built}\n{output}\ndevteam-report\nend\n")
    assert (result.id, result.outcome, result.text.strip()) == ("/app/src/lib.rs::a", "failed", "boom")
