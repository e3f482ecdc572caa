"""How a project writes its tests, so that a new one can look like the others and go beside them."""

import posixpath
import re
from collections import Counter
from dataclasses import dataclass

from devteam.environment.detect import OWN_COMMAND, PYTEST, Environment
from devteam.environment.manifests import NODE_MANIFEST, joined, text_at, under
from devteam.sandbox.protocol import Files
from devteam.team.schema import App
from devteam.workspace.paths import SOURCE_SUFFIXES, is_test_path

_LANGUAGES = {
    "Python": ".py",
    "TypeScript": ".ts .tsx .mts .cts",
    "JavaScript": ".js .jsx .mjs .cjs",
    "Go": ".go",
    "Rust": ".rs",
    "Java": ".java",
    "Ruby": ".rb",
    "PHP": ".php",
    "C": ".c",
    "C++": ".cpp",
    "Shell": ".sh",
}
_AFFIXES = re.compile(r"(test[_-])?.*?([_.-](?:test|spec)|Tests?)?(\.\w+)")


@dataclass(frozen=True)
class Conventions:
    """`sample` is one of the project's test files, if it has any. `folder` is where most of them are."""

    language: str
    framework: str
    folder: str
    sample: str
    name_form: str

    def path_for(self, stem: str) -> str:
        return joined(self.folder, self.name_form.format(stem))


def conventions_of(environment: Environment, files: Files, language: str | None = None) -> Conventions:
    """For the language in which most of the tests, or else most of the code, is written."""
    inner = [joined(environment.folder, path) for path in under(environment.folder, files)]
    tests = [path for suite in environment.suites for path in suite.tests if not path.endswith(NODE_MANIFEST)]
    tests = tests or [path for path in inner if is_test_path(path) and _language(path) not in (None, "Python")]
    counted = Counter(filter(None, map(_language, tests or [path for path in inner if path.endswith(SOURCE_SUFFIXES)])))
    language = language or max(counted, key=counted.__getitem__, default="Python")
    if tests := [path for path in tests if _language(path) == language]:
        folder = Counter(map(posixpath.dirname, tests)).most_common(1)[0][0]
        beside = sorted((path for path in tests if posixpath.dirname(path) == folder), key=lambda p: len(files[p].data))
        sample = beside[len(beside) // 2]
    else:
        folder, sample = joined(environment.folder, "tests"), ""
    name_form = _name_form(language, posixpath.basename(sample))
    suite = environment.suite_for(joined(folder, name_form))
    python = "unittest, as the project has no pytest" if environment.has_only_unittest else PYTEST
    framework = python if language == "Python" else "" if not suite else suite.framework
    return Conventions(
        language, f"`{suite.command}`" if suite and framework == OWN_COMMAND else framework, folder, sample, name_form
    )


def app_in(language: str, files: Files, folder: str) -> App:
    """How examples run a project in this language. devteam knows that only for Python and Node.js."""
    if language == "Python":
        return App()
    if language not in ("JavaScript", "TypeScript"):
        return App(language=language, interpreter="sh", entry=f"main{_LANGUAGES[language].split()[0]}")
    named = re.findall(r"(?<![\w./-])[\w./-]+\.[cm]?js\b", text_at(files, folder, NODE_MANIFEST))
    entries = [joined("", name) for name in (*named, "main.js", "index.js") if joined(folder, name) in files]
    entries = [entry for entry in entries if not is_test_path(entry) and "config" not in entry]
    return App(language=language, interpreter="node", entry=entries[0] if entries else "index.js")


def _language(path: str) -> str | None:
    return next((name for name, suffixes in _LANGUAGES.items() if path.endswith(tuple(suffixes.split()))), None)


def _name_form(language: str, sample: str) -> str:
    if language == "Python":
        return "{}_test.py" if sample.endswith("_test.py") and not sample.startswith("test_") else "test_{}.py"
    if affixes := _AFFIXES.fullmatch(sample):
        return f"{affixes[1] or ''}{{}}{affixes[2] or ''}{affixes[3]}"
    return "{}_test.go" if language == "Go" else "{}.test" + _LANGUAGES[language].split()[0]
