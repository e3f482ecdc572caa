"""How a project writes its tests, so that a new one can look like the others and go beside them."""

import posixpath
from collections import Counter
from dataclasses import dataclass

from devteam.environment.detect import ECOSYSTEMS, OTHER_LANGUAGES, ecosystem_of, standalone_suite
from devteam.environment.ecosystem import Ecosystem, Environment, Suite, framework_of, name_like
from devteam.environment.manifests import joined, under
from devteam.sandbox.protocol import Files
from devteam.team.schema import App
from devteam.workspace.inline_tests import may_hold_tests
from devteam.workspace.languages import JAVA
from devteam.workspace.paths import is_test_path


@dataclass(frozen=True)
class Conventions:
    """`sample` is one of the project's test files, if it has any. `folder` is where most of them are."""

    language: str
    framework: str
    folder: str
    sample: str
    name_form: str

    def path_for(self, stem: str) -> str:
        if self.language == JAVA.name:  # A file has the name of its class.
            stem = "".join(word[:1].upper() + word[1:] for word in stem.split("_"))
        return joined(self.folder, self.name_form.format(stem))


def conventions_of(environment: Environment, files: Files, language: str | None = None, code: str = "") -> Conventions:
    """By default, for the language in which most of the tests, or else most of the code, is written.

    `code` is the file to be tested. In a compiled language, its place decides where the test can go.
    """
    paths = [joined(environment.folder, path) for path in under(environment.folder, files)]
    found = {path: _language_of(path) or _main_language(suite) for suite in environment.suites for path in suite.tests}
    tests = {path: name for path, name in found.items() if name}
    if not tests:
        # A file that could run standalone would have been detected, if it were a test and not a helper.
        helpers = [path for path in paths if is_test_path(path) and not standalone_suite(path, "")]
        tests = {path: name for path in helpers if (name := _language_of(path))}
    counted = Counter(filter(None, tests.values() or map(_language_of, paths)))
    language = language or (counted.most_common(1)[0][0] if counted else next(iter(_languages())))

    ecosystem, sample = _ecosystem_for(language), ""
    folder = ecosystem.test_folder(environment, files) if ecosystem else joined(environment.folder, "tests")
    # A file of code with tests inside shows neither the place nor the name of a test file.
    own = [path for path in tests if tests[path] == language and (is_test_path(path) or not may_hold_tests(path))]
    if own:
        folder = Counter(map(posixpath.dirname, own)).most_common(1)[0][0]
        neighbours = [path for path in own if posixpath.dirname(path) == folder]
        sample = sorted(neighbours, key=lambda path: len(files[path].data))[len(neighbours) // 2]
    if ecosystem and _language_of(code) == language and (place := ecosystem.folder_to_test(code, files)) is not None:
        folder = place
        sample = next((path for path in own if posixpath.dirname(path) == folder and is_test_path(path)), sample)

    name = posixpath.basename(sample)
    name_form = ecosystem.test_name(language, name) if ecosystem else name_like(name, _languages()[language][0])
    suite = environment.suite_for(joined(folder, name_form))
    framework = ecosystem.test_framework(environment, suite) if ecosystem else framework_of(suite)
    return Conventions(language, framework, folder, sample, name_form)


def app_in(language: str, files: Files, folder: str) -> App:
    """How examples run a project in this language. Where no ecosystem knows, the interpreter is only a placeholder."""
    ecosystem = _ecosystem_for(language)
    app = ecosystem.app(language, files, folder) if ecosystem else None
    return app or App(language=language, interpreter="sh", entry=f"main{_languages()[language][0]}")


def _languages() -> dict[str, tuple[str, ...]]:
    """The suffixes of each language's files, with the ecosystems' languages first."""
    known = {name: suffixes for ecosystem in ECOSYSTEMS for name, suffixes in ecosystem.languages.items()}
    return known | {name: (suffix,) for name, suffix in OTHER_LANGUAGES["suffixes"].items() if name not in known}


def _language_of(path: str) -> str | None:
    return next((name for name, suffixes in _languages().items() if path.endswith(suffixes)), None)


def _main_language(suite: Suite) -> str | None:
    """For a test file with a suffix that only tests have."""
    return next(iter(ecosystem.languages)) if (ecosystem := ecosystem_of(suite)) else None


def _ecosystem_for(language: str) -> Ecosystem | None:
    return next((ecosystem for ecosystem in ECOSYSTEMS if language in ecosystem.languages), None)
