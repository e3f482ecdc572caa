"""Chooses the tests of a slow suite that a change can affect. The whole suite still runs before anything lands."""

from collections import defaultdict
from collections.abc import Collection, Iterable

from devteam.checks.runners.results import Coverage, TestRun
from devteam.sandbox.protocol import Files
from devteam.workspace.paths import is_named_after, is_test_path
from devteam.workspace.source import code_of, descendants, field_of, text_of, tree_of, without_comments

SLOW_SUITE_SECONDS = 10.0
UNWATCHED_SECONDS = 3.0  # At the start of a suite. Before Python 3.12, watching slows tests down.
_SHARE, _LEAST_SECONDS = 0.05, 5.0  # Of the suite's time, for the chosen tests.
MOST_TESTS = 400  # Their names must fit into a variable.


def affected_tests(original: TestRun, before: Files, after: Files) -> list[str]:
    """Names of tests and paths of test files, from the `original` run of the tests on `before`.

    If too many call a changed function, those are kept that are named after its file, and then the quickest.
    """
    paths = _changed_paths(before, after)
    coverage = original.coverage
    passing = dict.fromkeys(without_parameters(name) for name in original.passing)
    namesakes = {file for file in set(map(file_of, passing)) if any(is_named_after(file, path) for path in paths)}

    def is_namesake(name: str) -> bool:
        return file_of(name) in namesakes

    callers = {test for path in paths for test in _callers(coverage, path, before, after)}
    # Nothing is known of a test that was not watched, or that ran the code in another process.
    unknown = coverage.seconds.keys() - coverage.watched
    candidates = [test for test in coverage.seconds if test in passing and (test in callers or test in unknown)]
    candidates.sort(key=lambda test: (test not in callers, not is_namesake(test), coverage.seconds[test], test))
    chosen, left = list[str](), max(original.seconds * _SHARE, _LEAST_SECONDS)
    for test in candidates:
        if coverage.seconds[test] <= left and len(chosen) < MOST_TESTS:
            chosen.append(test)
            left -= coverage.seconds[test]
    files = {file_of(test) for test in passing if test not in coverage.seconds and is_namesake(test)}
    position = {test: number for number, test in enumerate(passing)}
    return sorted(chosen, key=position.__getitem__) + sorted(files & after.keys())


def tests_apart(original: TestRun, before: Files, after: Files) -> set[str]:
    """The tests that were seen to call the project's code, and none that the change can affect."""
    coverage = original.coverage
    paths = [path for path in _changed_paths(before, after) if not path.endswith((".md", ".rst"))]
    if not all(
        path in coverage.callers and _functions(path, before)[1] == _functions(path, after)[1] for path in paths
    ):
        return set()
    return coverage.watched - {test for path in paths for test in _callers(coverage, path, before, after)}


def is_among(name: str, chosen: Collection[str]) -> bool:
    return file_of(name) in chosen or without_parameters(name) in chosen


def without_repeats(chosen: Iterable[str]) -> list[str]:
    """A test need not be named beside its file."""
    unique = dict.fromkeys(chosen)
    return [name for name in unique if "::" not in name or file_of(name) not in unique]


def file_of(name: str) -> str:
    return name.partition("::")[0]


def without_parameters(name: str) -> str:
    path, mark, rest = name.partition("::")
    return path + mark + rest.partition("[")[0]


def _changed_paths(before: Files, after: Files) -> list[str]:
    return [path for path in {*before, *after} if before.get(path) != after.get(path) and not is_test_path(path)]


def _callers(coverage: Coverage, path: str, before: Files, after: Files) -> set[str]:
    """The tests that call a changed function of the file, or any of its functions if other code of it changed."""
    if not (functions := coverage.callers.get(path)):
        return set()
    (old, old_rest), (new, new_rest) = _functions(path, before), _functions(path, after)
    changed = [name for name in functions if old_rest != new_rest or old.get(name) != new.get(name)]
    return {test for name in changed for test in functions[name]}


def _functions(path: str, files: Files) -> tuple[dict[str, list[str]], list[bytes]]:
    """The code of the file's functions by their names, and its other lines."""
    text, functions = text_of(path, files), defaultdict(list)
    for node in descendants(tree_of(path, text.encode(errors="replace"))):
        if node.type == "function_definition":
            functions[field_of(node, "name")].append(code_of(node))
            text = text.replace(code_of(node), "pass", 1)
    return functions, [line for line in without_comments(path, text) if line.strip() != b"pass"]
