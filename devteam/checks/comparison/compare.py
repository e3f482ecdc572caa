"""Compares two versions of a project: finds the inputs, searches for differences, and says how far that reached."""

import posixpath
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import islice

from devteam.checks.comparison.changed_code import ChangedCode, Side, can_be_traced, changed_code
from devteam.checks.comparison.differences import Group
from devteam.checks.comparison.program import Program
from devteam.checks.comparison.python_inputs import inputs_in_documentation, inputs_in_tests
from devteam.checks.comparison.runner import InputRunner, Version
from devteam.checks.comparison.script_inputs import inputs_in_script_tests
from devteam.checks.comparison.search import Search
from devteam.checks.comparison.signatures import Signatures, direct_calls, name_of
from devteam.checks.comparison.variation import Variation
from devteam.checks.evaluator import Evaluator
from devteam.checks.evidence import Evidence
from devteam.core.result import Compared, Difference
from devteam.environment.manifests import is_aside, joined, under
from devteam.sandbox.protocol import Files
from devteam.storage.event_log import EventLog
from devteam.workspace.paths import SOURCE_SUFFIXES, is_runnable_test, is_test_path
from devteam.workspace.source import text_of

_MOST_SEEDS, _MOST_OF_A_FILE = 2_500, 1_200


@dataclass(frozen=True)
class Comparison:
    compared: Compared
    differences: list[Difference] = field(default_factory=list)
    changes_code: bool = True
    obstacle: str = ""  # Why no input ran, if the sandbox said so.

    @property
    def promised(self) -> list[Difference]:
        return [difference for difference in self.differences if difference.is_promised]

    @property
    def is_blind(self) -> bool:
        """Whether code changed, and no input got to any of it."""
        compared = self.compared
        has_reached = compared.lines_reached or (
            compared.inputs and not (compared.lines_changed or compared.not_compared)
        )
        return self.changes_code and not (has_reached or self.promised)

    def describe(self) -> str:
        compared, ways = self.compared, len(self.promised)
        if not self.changes_code:
            return "No code has changed, apart from any tests and comments."
        reach = f"{_counted(compared.inputs, 'input')} ran."
        if compared.lines_changed:
            lines = _counted(compared.lines_changed, "changed line")
            reach = f"{_counted(compared.inputs, 'input')} reached {compared.lines_reached} of the {lines}."
        if compared.not_compared:
            reach += f" Only Python, JavaScript and TypeScript are compared, and not {_listed(compared.not_compared)}."
        if self.is_blind:
            return f"Nothing could be compared. {reach}\n{self.obstacle}".strip()
        finding = f"Behaviour differs in {_counted(ways, 'way')}." if ways else "No difference was found."
        return f"{finding} {reach}"


def _counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"


def _listed(paths: Sequence[str]) -> str:
    return ", ".join(paths[:5]) + (f" and {len(paths) - 5} more" if len(paths) > 5 else "")


def compare(evaluator: Evaluator, evidence: Evidence, base: Version, head: Version, log: EventLog) -> Comparison:
    folder = evidence.project.folder
    paths = sorted(path for path in {*base.files, *head.files} if base.files.get(path) != head.files.get(path))
    code = [path for path in paths if path.endswith(SOURCE_SUFFIXES) and not (is_test_path(path) or is_aside(path))]
    changed = changed_code(base.files, head.files, code)
    compared = Compared(
        lines_changed=sum(target.is_counted for target in changed.targets),
        not_compared=[path for path in code if not can_be_traced(path)],
    )
    others = [path for path in paths if not (path.endswith((*SOURCE_SUFFIXES, ".md", ".rst")) or is_test_path(path))]
    if not (changed.paths or others):
        return Comparison(compared, changes_code=bool(compared.not_compared))

    log.progress("reading inputs from the tests and the documentation")
    seeds = list(islice(_seeds(changed, code + others, head.files, folder), _MOST_SEEDS))
    # The inputs use the head's helpers and data on both sides, or an edit to those would look like one to the code.
    tests = {path: file for path, file in head.files.items() if is_test_path(path)}
    versions: dict[Side, Version] = {"base": Version(base.commit, {**base.files, **tests}), "head": head}
    runner = InputRunner(evaluator, evidence, versions, list(filter(can_be_traced, code)))
    search = Search(
        runner,
        changed.targets,
        evaluator.suite.settings.compare_seconds,
        only_code=not others and changed.paths == code,
    )
    log.progress(f"comparing {len(seeds):,} inputs")
    useful = search.try_seeds(seeds)
    search.vary(Variation(changed, Signatures(head.files), useful), log.progress)
    log.progress("repeating the differences")
    groups = search.differences()

    # An input that fails on both versions before it gets to the change, as for want of a fixture, compared nothing.
    trials = [one for one in search.trials.values() if one.after.lines or one.before.lines or not one.after.has_raised]
    missed = [one for one in changed.targets if one.is_counted and not any(trial.reaches(one) for trial in trials)]
    compared.inputs, compared.lines_reached = len(trials), compared.lines_changed - len(missed)
    compared.unreached = [f"{one.path}:{one.line}" + " (removed)" * (one.side == "base") for one in missed]
    differences = [_difference(group, code + others) for group in groups]
    return Comparison(compared, differences, obstacle="" if trials else runner.complaint)


def _seeds(changed: ChangedCode, paths: Sequence[str], files: Files, folder: str) -> Iterator[Program]:
    """The inputs that are likeliest to reach the change come first, as there may be no time for all."""
    names = {name_of(node) for _, node in changed.definitions} - {"", "__init__"}
    stems = {posixpath.basename(path.removesuffix("/__init__.py")).partition(".")[0].strip("_") for path in paths}

    def relevance(path: str) -> tuple[bool, int]:
        words = re.findall(r"\w+", text_of(path, files))
        is_namesake = not stems.isdisjoint(re.split(r"[/.]|test_|_test", path))
        return is_namesake, sum(3 * (word in names) + (word in stems) for word in words)

    own = [joined(folder, path) for path in under(folder, files)]
    tests = [path for path in own if can_be_traced(path) and is_test_path(path) and not is_aside(path)]
    tests = [path for path in tests if is_runnable_test(path) or not path.endswith(".py")]
    sources: list[Iterator[Program]] = [direct_calls(changed, files, folder)]
    if any(path.endswith(".py") for path in paths):
        pages = [path for path in own if path.endswith((".md", ".rst")) and relevance(path)[1]]
        for path in [*(path for path in paths if path.endswith(".py")), *sorted(pages, key=relevance)[-3:]]:
            sources.append(inputs_in_documentation(path, text_of(path, files), folder))
    has_python = {path.endswith(".py") for path in paths if can_be_traced(path)} or {True, False}
    for path in sorted((path for path in tests if path.endswith(".py") in has_python), key=relevance, reverse=True):
        if path.endswith(".py"):
            sources.append(inputs_in_tests(path, files, folder))
        else:
            sources.append(inputs_in_script_tests(path, text_of(path, files), folder))
    seen: set[Program] = set()
    for source in sources:
        programs = [program for program in dict.fromkeys(islice(source, 3 * _MOST_OF_A_FILE)) if program not in seen]
        programs.sort(key=lambda program: names.isdisjoint(re.findall(r"\w+", program.body)))
        seen.update(programs[:_MOST_OF_A_FILE])
        yield from programs[:_MOST_OF_A_FILE]


def _difference(group: Group, paths: Sequence[str]) -> Difference:
    [trial], cause = group.trials, group.cause
    before, after = trial.shown()
    return Difference(
        path=cause.path if cause else paths[0] if len(paths) == 1 else "",
        line=cause.line if cause else None,
        input=trial.program.short_form,
        before=before,
        after=after,
        snippet=trial.program.snippet,
        is_promised=not trial.is_unpromised,
    )
