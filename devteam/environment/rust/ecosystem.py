"""Rust projects: each workspace's tests run by `cargo test`."""

import posixpath
import re
import shlex
from collections.abc import Sequence
from pathlib import Path

from devteam.environment.compilers import reporting_path
from devteam.environment.ecosystem import OWN_COMMAND, Ecosystem, Environment, Sources, Suite
from devteam.environment.manifests import is_aside, joined, text_at, under
from devteam.environment.rust.packages import MANIFEST, entry_of, package_of, packages_in, table_at, workspace_of
from devteam.environment.rust.results import read_cargo_test
from devteam.environment.rust.toolchain import RustToolchain
from devteam.sandbox.protocol import Files
from devteam.team.schema import App
from devteam.workspace.paths import is_test_path

CARGO_TEST = "cargo test"
_HAS_TESTS = re.compile(r"(?m)#\[(\w+::)*\w*test\b|#\[cfg\(test\)\]|^\s*//[/!] *```|#!\[doc *= *include_str")
_TEST_TARGET = re.compile(r"(.*)/tests/([\w-]+)\.rs")
# Cargo has no time limit for a test, so a new file's program gets one.
_ONLY = """if [ "$DEVTEAM_TEST_SECONDS" != 0 ] && command -v timeout >/dev/null; then
  seconds=$((${{DEVTEAM_TEST_SECONDS%.*}} * ($(cat {files} | grep -c '#\\[.*test') + 1)))
  export "CARGO_TARGET_$(rustc -vV | sed -n 's/^host: //p' | tr 'a-z.-' 'A-Z__')_RUNNER=timeout $seconds"
fi
targets=$(cargo metadata --no-deps --format-version 1 2>/dev/null)
for target in {targets}; do
  case $targets in *"$target"*) ;; *) exec {command} ;; esac
done
{command} {chosen}"""


class Rust(Ecosystem):
    name = "Rust"
    languages = {"Rust": (".rs",)}
    frameworks = (CARGO_TEST,)
    report_readers = {"cargotest": read_cargo_test}
    tools = Path(__file__).with_name("inside")
    toolchain = RustToolchain

    def detect(self, sources: Sources, environment: Environment) -> list[str]:
        files, groups = sources.files, _packages_by_suite(sources.files, environment.folder)
        tests = {folder: _test_files(files, folder, packages) for folder, packages in groups.items()}
        # A package without tests, such as a fuzzer's, counts if it is the project itself.
        folders = [f for f in tests if tests[f] or (f == environment.folder and not environment.projects)]
        if not folders and (not environment.projects or re.search(r"\bcargo\b", sources.test_command)):
            folders = list(tests)
        for folder in folders:
            command = f"{CARGO_TEST} --workspace" if "workspace" in table_at(files, folder) else CARGO_TEST
            environment.suites.append(Suite(folder, CARGO_TEST, command, command, tests[folder], (".rs",)))
            if any(re.search(r"cfg\(.*\bfeature\b", text_at(files, "", path)) for path in tests[folder]):
                environment.notes.append(
                    f"`{command}` runs the tests of the default features. For others, give a --test-command."
                )
        return folders

    def command(self, suite: Suite, only: Sequence[str]) -> str:
        """Files in `tests` run alone if each is a target of its own name. For any other file, everything runs."""
        found = [match for path in only if (match := _TEST_TARGET.fullmatch(path))]
        if not only or len(found) < len(only):
            return suite.command
        targets = shlex.join(f'"name":"{match[2]}","src_path":"{match[0]}"' for match in found)
        chosen = " ".join(f"--test={match[2]}" for match in found)
        return _ONLY.format(files=shlex.join(only), targets=targets, command=suite.command, chosen=chosen)

    def instrument(self, suite: Suite, script: str) -> str:
        return reporting_path("cargo") + script if suite.framework in (CARGO_TEST, OWN_COMMAND) else script

    def folder_to_test(self, code: str, files: Files) -> str:
        return joined(package_of(files, posixpath.dirname(code)) or "", "tests")

    def test_name(self, language: str, sample: str) -> str:
        return "test_{}.rs" if sample.startswith("test_") else "{}.rs"

    def test_framework(self, environment: Environment, suite: Suite | None) -> str:
        return "`cargo test`, as an integration test"

    def app(self, language: str, files: Files, folder: str) -> App:
        """The entry is the name of a program."""
        table = table_at(files, folder)
        names = [entry_of(target, "name") for target in table.get("bin") or []]
        if joined(folder, "src/main.rs") not in files:
            names += [posixpath.basename(path).removesuffix(".rs") for path in under(joined(folder, "src/bin"), files)]
        name = entry_of(table, "package", "default-run") or next(iter(names), entry_of(table, "package", "name"))
        return App(language=language, interpreter="cargo run --quiet --bin", entry=str(name or "main"))


def _packages_by_suite(files: Files, folder: str) -> dict[str, list[str]]:
    """The packages that one `cargo test` covers, by the folder in which it runs."""
    own = package_of(files, folder)
    is_in_package = own is not None and (own == folder or "package" in table_at(files, own))
    groups = {folder: [own]} if own is not None and is_in_package and _sources(files, folder) else {}
    for package in packages_in(files, folder):
        [manifest] = under(folder, [joined(package, MANIFEST)])
        if (root := workspace_of(files, package)) in groups:
            groups[root].append(package)
        elif package != folder and not is_aside(manifest) and not is_test_path(manifest):
            groups[package] = [package]
    return groups


def _test_files(files: Files, folder: str, packages: Sequence[str]) -> tuple[str, ...]:
    """The files in `tests`, and the files of code that have tests in them."""
    found = []
    for path in _sources(files, folder):
        if (package := package_of(files, posixpath.dirname(path))) in packages:
            [inner] = under(package or "", [path])
            is_target = re.fullmatch(r"tests/[^/]+(/main)?\.rs", inner)
            if is_target or (_HAS_TESTS.search(text_at(files, "", path)) and not is_aside(inner.removeprefix("src/"))):
                found.append(path)
    return tuple(found)


def _sources(files: Files, folder: str) -> list[str]:
    return [joined(folder, path) for path in under(folder, files) if path.endswith(".rs")]


ECOSYSTEM = Rust()
