"""Go projects: each module's tests run by `go test ./...`."""

import posixpath
import re
import shlex
from collections.abc import Sequence
from pathlib import Path

from devteam.environment.compilers import reporting_path
from devteam.environment.ecosystem import OWN_COMMAND, Ecosystem, Environment, Sources, Suite
from devteam.environment.go.modules import MODULE, go_fetch, go_files, is_left_out_of_workspace, module_of
from devteam.environment.go.results import read_go_test
from devteam.environment.go.toolchain import GoToolchain
from devteam.environment.manifests import is_aside, joined, text_at, under
from devteam.sandbox.protocol import Files
from devteam.team.schema import App

GO_TEST = "go test"
_ALL = "go test ./..."
# Go runs packages and not files, so the files' tests are chosen by name. Its time limit is for a whole package.
_ONLY = """names=$(sed -n -E 's/^func +((Test|Fuzz|Example)[^ (]*).*/\\1/p' {files} | tr '\\n' '|')
seconds=$((${{DEVTEAM_TEST_SECONDS%.*}} * ($(printf %s "$names" | tr -cd '|' | wc -c) + 1)))
{variables}go test -timeout "${{seconds}}s" -run "^(${{names%|}})\\$" {packages}"""


class Go(Ecosystem):
    name = "Go"
    languages = {"Go": (".go",)}
    frameworks = (GO_TEST,)
    report_readers = {"gotest": read_go_test}
    tools = Path(__file__).with_name("inside")
    toolchain = GoToolchain

    def detect(self, sources: Sources, environment: Environment) -> list[str]:
        files = sources.files
        tests = {
            folder: tuple(path for path in paths if path.endswith("_test.go"))
            for folder in _candidates(files, environment.folder)
            if (paths := go_files(files, folder))
        }
        # A module without tests, such as one that only pins tools, counts if it is the project itself.
        folders = [f for f in tests if tests[f] or (f == environment.folder and not environment.projects)]
        if not folders and (not environment.projects or re.search(r"\bgo\b", sources.test_command)):
            folders = list(tests)
        for folder in folders:
            module = module_of(files, folder) or ""
            variables = "GOWORK=off " if is_left_out_of_workspace(files, module) else ""
            environment.suites.append(Suite(folder, GO_TEST, _ALL, _ALL, tests[folder], ("_test.go",), variables))
            if fetch := go_fetch(sources.all_files, module):
                environment.fetches.append(fetch)
        return folders

    def command(self, suite: Suite, only: Sequence[str]) -> str:
        if not only:
            return suite.variables + suite.command
        packages = dict.fromkeys(map(posixpath.dirname, only))
        return _ONLY.format(files=shlex.join(only), packages=shlex.join(packages), variables=suite.variables)

    def instrument(self, suite: Suite, script: str) -> str:
        return reporting_path("go") + script if suite.framework in (GO_TEST, OWN_COMMAND) else script

    def folder_to_test(self, code: str, files: Files) -> str:
        return posixpath.dirname(code)

    def test_name(self, language: str, sample: str) -> str:
        return "{}_test.go"

    def test_framework(self, environment: Environment, suite: Suite | None) -> str:
        return "Go's testing package"

    def app(self, language: str, files: Files, folder: str) -> App:
        """The entry is the folder of a program, as `go run` needs all of its files."""
        texts = {path: text_at(files, "", path) for path in go_files(files, folder) if not path.endswith("_test.go")}
        mains = [
            path for path, text in texts.items() if re.search(r"(?m)^func main\(", text) and "go:build" not in text
        ]
        places = [posixpath.dirname(path) for path in under(folder, mains) if not is_aside(path)]
        place = min(places, key=lambda place: (len(place), place), default="")
        return App(language=language, interpreter="go run", entry=f"./{place}" if place else ".")


def _candidates(files: Files, folder: str) -> list[str]:
    """The folder, if it is part of a module, and the modules below it that are no examples and no tests' data."""
    inner = [path for path in under(folder, files) if path.endswith(f"/{MODULE}") and not is_aside(path)]
    inner = [path for path in inner if not re.search(r"(^|/)(testdata/|_)", path)]
    own = [folder] if module_of(files, folder) is not None else []
    return own + sorted(joined(folder, posixpath.dirname(path)) for path in inner)


ECOSYSTEM = Go()
