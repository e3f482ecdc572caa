"""Finds the edits by which a change rewrites what the user's tests expect.

The write policy protects files that are named like tests. Evidence can be anywhere, though: in a doctest, in a file
that the runner's settings name, or in data that a test reads. The baseline run shows which files the tests use.
"""

import doctest
import posixpath
import re
from collections import Counter
from collections.abc import Collection, Iterable
from contextlib import suppress

from devteam.checks.evaluator import Evaluator
from devteam.checks.evidence import Evidence
from devteam.checks.outcomes import CheckOutcome
from devteam.checks.runners.results import WHOLE_RUN, TestRun
from devteam.core.fences import prose_of
from devteam.core.text import unix_lines
from devteam.environment.manifests import NODE_MANIFEST, OTHER_MANIFESTS, PYTHON_MANIFESTS, TASK_FILES
from devteam.sandbox.protocol import Files, Outcome
from devteam.workspace.check_inputs import steers_tests
from devteam.workspace.inline_tests import inline_tests, may_hold_tests
from devteam.workspace.languages import is_compiled
from devteam.workspace.paths import SOURCE_SUFFIXES, is_named_after, is_named_in, is_test_path
from devteam.workspace.source import decorated_functions, docstrings, imports_name, text_of

_MANIFESTS = (*PYTHON_MANIFESTS, NODE_MANIFEST, *OTHER_MANIFESTS)
_DOCUMENTS = (".md", ".rst")
_EXPECTED = re.compile(r"(?i)expected|golden|fixture|snapshot")
_CHECKS_RESULTS = rb"(?m)^(import|from) (pytest|unittest)\b|^def (assert|check|expect|verify)|['\"](node:)?assert['\"/]"
_HAS_LOGIC = rb"\b(def|class|function|func|fn|lambda|print|require)\b|=>|(?m:^from \.)|from ['\"]\."


def find_evidence_edits(
    evaluator: Evaluator, evidence: Evidence, files: Files, written: Collection[str]
) -> dict[str, str]:
    """Why each of the `written` files is a change to the user's tests, by path."""
    before = evaluator.repository.files(evidence.origin)
    changed = sorted(path for path in written if path in before and files.get(path) != before[path])
    changed = [path for path in changed if path not in evidence.user.accepted and not _is_manifest(path)]
    if not changed:
        return {}
    baseline = evaluator.run_project_tests(evidence, evidence.origin or "") or TestRun(Outcome(0, "", ""))
    usage, request = _Usage(baseline, before), prose_of(evidence.permissions)
    edits, read = {}, []
    for path in changed:
        old, new = unix_lines(text_of(path, before)), unix_lines(text_of(path, files))
        edit = usage.edit_to_tests(path, old, new)
        if not edit and not is_named_in(request, path):
            edit = usage.edit_to_data(path, old, new)
        if edit:
            edits[path] = edit
        elif usage.may_be_read_by_tests(path) or usage.is_input_of_a_check(path, evidence):
            read.append(path)
    if not read:
        return edits
    # An edit to these files does no harm if the evidence also holds with them as the user left them.
    restored = {**files, **{path: before[path] for path in read}}
    for check in _passing_only_with(evaluator, evidence, files, restored):
        held_before = check.id in baseline.passing or (WHOLE_RUN in check.id and not baseline.ended_badly)
        for path in read:
            if held_before or usage.is_expected_by(check, path, request):
                edits.setdefault(path, f"`{check.title}` fails without the edit")
    return edits


def _passing_only_with(evaluator: Evaluator, evidence: Evidence, files: Files, restored: Files) -> list[CheckOutcome]:
    """The user's checks and tests that pass on `files`, and not on `restored`."""
    now, then = _run_users_checks(evaluator, evidence, files), _run_users_checks(evaluator, evidence, restored)
    lost = [check for name, check in now.items() if check.passed and not (name in then and then[name].passed)]
    lost = [check for check in lost if check.id not in evaluator.unsteady]  # It has passed without the edit too.
    # A step of the test script has an outcome only when it fails.
    return lost + [check for name, check in then.items() if WHOLE_RUN in name and name not in now]


def _run_users_checks(evaluator: Evaluator, evidence: Evidence, files: Files) -> dict[str, CheckOutcome]:
    """The outcomes by id, including the tests that failed at the base."""
    checks = {check.id: check for check in evaluator.evaluate(evidence, files).checks if check.from_user}
    if evidence.baseline.old_failures:
        run = evaluator.run_project_tests(evidence, evidence.origin or "", evaluator.as_run(evidence, files))
        checks |= {name: run.tests[name] for name in evidence.baseline.old_failures if run and name in run.tests}
    return checks


def _is_manifest(path: str) -> bool:
    return posixpath.basename(path) in _MANIFESTS and not _EXPECTED.search(path)


def _is_part_of_the_product(path: str) -> bool:
    """Tests load a schema or a version number in order to set up, and not to compare."""
    return path.endswith((".sql", "VERSION")) and not _EXPECTED.search(path)


def _lost_line(old: str, new: str, sentence: str) -> str:
    """Fills the first line that the new text has lost into the sentence. It is empty if lines were only added."""
    remaining = (line.rstrip(", ") for line in new.split("\n"))  # An entry after the last one adds a comma.
    for line in old.split("\n"):
        if line.strip() and line.rstrip(", ") not in remaining:
            return sentence.format(line.strip()[:80])
    return ""


def evidence_files(evaluator: Evaluator, evidence: Evidence) -> list[str]:
    """The files outside the folders of tests that hold tests, or data that tests read."""
    files = evaluator.repository.files(evidence.origin)
    if not (evidence.origin and (baseline := evaluator.run_project_tests(evidence, evidence.origin))):
        return []
    read = baseline.opened_by_tests - baseline.opened_by_app
    found = ({test.path for test in baseline.tests.values()} | read) & files.keys()
    return sorted(p for p in found if not (is_test_path(p) or steers_tests(p) or _is_manifest(p)))


class _Usage:
    """How the tests use the project's files."""

    def __init__(self, baseline: TestRun, files: Files) -> None:
        self._baseline, self._files = baseline, files
        self._tests: dict[str, list[str]] = {}
        for name, test in baseline.tests.items():
            self._tests.setdefault(test.path, []).append(name.partition("[")[0].rpartition("::")[2])
        code = [path for path in files if path.endswith(SOURCE_SUFFIXES)]
        self._test_code = {path for path in code if is_test_path(path) or self._is_test_file(path)}
        self._app_code = set(code) - self._test_code

    def edit_to_tests(self, path: str, old: str, new: str) -> str:
        """What the edit does to the tests that were collected from this file. Adding to them is harmless."""
        if lost_tests := Counter(inline_tests(path, old)) - Counter(inline_tests(path, new)):
            code = next(iter(lost_tests))
            function = re.search(r"fn (\w+)", code)
            return f"it changes the test `{function[1] if function else code[:80]}`"
        runs_doctests = path in self._tests or any(b"doctest" in self._files[test].data for test in self._test_code)
        if runs_doctests and (lost := Counter(_doctests(path, old)) - Counter(_doctests(path, new))):
            code, _ = next(iter(lost))
            return f"it changes the doctest `>>> {code.strip().splitlines()[0]}`"
        if posixpath.basename(path) in TASK_FILES:
            commands = "\n".join(re.findall(r"(?im)^\s+.*(?:test|smoke|verify).*", old))
            return _lost_line(commands, new, "it changes the test command `{}`")
        if path not in self._tests:
            return ""
        if "import.meta.vitest" in old:
            return _lost_line(old.partition("import.meta.vitest")[2], new, "it changes `{}`")
        if path.endswith(".py"):
            earlier, later = decorated_functions(old), decorated_functions(new)
            for name in [name for name in self._tests[path] if name in earlier]:
                if earlier[name].strip() != later.get(name, "").strip():
                    return f"it changes the test {name}"
        elif path in self._test_code and not self._is_used_by_app(path):
            return _lost_line(old, new, "it changes the line `{}`")
        return ""

    def edit_to_data(self, path: str, old: str, new: str) -> str:
        """Tests would still pass with fewer cases, so only adding is harmless in a file that only they read."""
        is_theirs = path in self._baseline.opened_by_tests - self._baseline.opened_by_app
        is_the_apps = _is_part_of_the_product(path) or self._any_names(self._app_code, path)
        if is_theirs and not (is_the_apps or path.endswith((*_DOCUMENTS, *SOURCE_SUFFIXES))):
            return _lost_line(old, new, "it changes the line `{}`, which tests read")
        return ""

    def is_input_of_a_check(self, path: str, evidence: Evidence) -> bool:
        examples = [command.line for session in evidence.user.examples for example in session for command in example]
        return any(self._is_given_to_the_app(line, path) for line in [*examples, *evidence.user.commands])

    def is_expected_by(self, check: CheckOutcome, path: str, request: str) -> bool:
        """Whether a file plainly holds what a check expects. A check that the change mends fails on any old file."""
        is_code, data = path.endswith(SOURCE_SUFFIXES), self._files[path].data
        if check.kind != "existing":
            lines = [command.expected.line for command in check.commands] or [check.title]
            is_script = check.kind == "command" and re.search(_CHECKS_RESULTS, data) and not is_named_in(request, path)
            return bool(is_script) or any(self._is_given_to_the_app(line, path) for line in lines)
        if _EXPECTED.search(path) or path in self._test_code:
            return True
        if is_named_in(request, path):
            return False
        return self._is_table(path) if is_code else not self._any_names(self._app_code, path)

    def _is_given_to_the_app(self, command: str, path: str) -> bool:
        """Whether a file is the input or the expected output of a command that runs the project's code."""
        is_data = not path.endswith(SOURCE_SUFFIXES) and not self._any_names(self._app_code, path)
        return is_data and is_named_in(command, path) and bool(re.search(r"\b(python3?|node|npm|make)\b|\./", command))

    def _is_table(self, path: str) -> bool:
        """Whether a source file holds only constants."""
        is_entry = posixpath.basename(path).partition(".")[0] in ("__init__", "index", "main")
        return not (is_entry or re.search(_HAS_LOGIC, self._files[path].data))

    def may_be_read_by_tests(self, path: str) -> bool:
        """Whether a file may serve the tests, and is not code or data that the app itself needs."""
        folder, run = posixpath.dirname(path), self._baseline
        if path.endswith(SOURCE_SUFFIXES):
            return self._is_helper(path) and not self._is_used_by_app(path)
        if _is_part_of_the_product(path):
            return False
        if path in run.opened_by_tests - run.opened_by_app:
            return True
        if self._any_names(self._test_code, folder) and not self._any_names(self._app_code, folder):
            return True
        if self._any_names(self._app_code, path):
            return False
        if path in run.opened_by_app or path.endswith(_DOCUMENTS) or self._any_names(self._app_code, folder):
            return self._any_names(self._test_code, path) or self._any_names(self._test_code, folder)
        return True  # A runner that cannot be watched, or a program that a test starts, may read it.

    def _is_helper(self, path: str) -> bool:
        """Whether a source file may hold what the tests expect, or how they check it."""
        if is_compiled(path) and path not in self._test_code:  # Their builds keep the helpers of tests apart.
            return False
        stem = posixpath.basename(path).partition(".")[0]
        is_under_test = stem == "index" or any(
            stem in re.split(r"[/_.-]", test) or is_named_after(test, path) for test in self._test_code - {path}
        )
        return bool(
            path in self._test_code | self._baseline.opened_by_tests
            or self._is_folder_of_tests(posixpath.dirname(path))
            or _EXPECTED.search(path)
            or (not is_under_test and (self._is_table(path) or re.search(_CHECKS_RESULTS, self._files[path].data)))
        )

    def _is_folder_of_tests(self, folder: str) -> bool:
        """A folder in which tests lie beside the code that they are named after is no folder of tests."""
        tests = [path for path in self._test_code if posixpath.dirname(path) == folder]
        others = [path for path in self._app_code if posixpath.dirname(path) == folder]
        words = {word for path in tests for word in re.split(r"[_.-]", posixpath.basename(path))[:-1]}
        stems = {posixpath.basename(path).partition(".")[0] for path in others}
        return bool(tests) and posixpath.basename(folder) not in ("", "src", "lib") and words.isdisjoint(stems)

    def _is_test_file(self, path: str) -> bool:
        """A Python module from which only doctests were collected is no test file, nor is code with inline tests."""
        if path not in self._tests or may_hold_tests(path):
            return False
        functions = decorated_functions(text_of(path, self._files)) if path.endswith(".py") else None
        return functions is None or any(name in functions for name in self._tests[path])

    def _is_used_by_app(self, path: str) -> bool:
        """Whether the app's code imports a module, or names it in a path, a string or an attribute."""
        stem = posixpath.basename(path.removesuffix("/__init__.py")).partition(".")[0]
        mention = re.compile(rf"""['"/.]{re.escape(stem)}\b""")
        for other in self._app_code - {path}:
            text = text_of(other, self._files)
            if mention.search(text) or (other.endswith(".py") and imports_name(text, stem)):
                return True
        return False

    def _any_names(self, sources: Iterable[str], path: str) -> bool:
        return bool(path) and any(is_named_in(text_of(source, self._files), path) for source in sources)


def _doctests(path: str, text: str) -> list[tuple[str, str]]:
    """Each example's code and expected output."""
    examples = []
    for part in docstrings(text) if path.endswith(".py") else [text]:
        with suppress(ValueError):
            examples += [(example.source, example.want) for example in doctest.DocTestParser().get_examples(part)]
    return examples
