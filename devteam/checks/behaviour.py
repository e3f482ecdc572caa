"""What else a change does: its comparison with the base, as evidence for the gate."""

import hashlib
import posixpath
import re
from collections.abc import Sequence

from devteam.checks.comparison.compare import Comparer, affects_behaviour
from devteam.checks.comparison.found import LACKS_A_NAME, Comparison, Found, Probe, listed
from devteam.checks.comparison.runner import Version
from devteam.checks.evaluator import Evaluator
from devteam.checks.evidence import Evidence
from devteam.checks.outcomes import CheckOutcome
from devteam.core.errors import NotPrepared
from devteam.core.result import Difference, Result
from devteam.core.text import counted, shorten
from devteam.environment.packages import users_packages
from devteam.sandbox.protocol import Files, digest_of
from devteam.spec.request_kind import kind_of_request, may_be_about_comments
from devteam.storage.event_log import EventLog
from devteam.workspace.privacy import private_files
from devteam.workspace.source import text_of


class BehaviourCheck:
    """One version of the code is searched once in a process. Later probes only add to that search."""

    def __init__(self, evaluator: Evaluator, log: EventLog) -> None:
        self._evaluator, self._log = evaluator, log
        self._last: tuple[str, Comparer] | None = None
        self._results: dict[str, tuple[set[Probe], Comparison]] = {}

    @property
    def is_on(self) -> bool:
        return bool(self._evaluator.suite.settings.compare_seconds)

    def current(self, evidence: Evidence, files: Files) -> Comparison | None:
        """The comparison that the evidence holds, if it is about these files."""
        stored = evidence.behaviour
        return stored.comparison if stored.comparison and stored.code == self._key(evidence, files) else None

    def examine(self, evidence: Evidence, files: Files, new_probes: Sequence[Probe] = ()) -> Comparison | None:
        """Puts the comparison of these files into the evidence. None if comparing is switched off."""
        stored = evidence.behaviour
        if not self.is_on or ((known := self.current(evidence, files)) and not new_probes):
            return self.current(evidence, files)
        comparison = self.compare(evidence, files, new_probes)
        comparison = comparison.with_labels(stored.comparison.found if stored.comparison else [])
        if evidence.spec and kind_of_request(evidence.spec) == "same-behaviour":
            comparison = comparison.with_labels(
                [self._judged(one, comparison, evidence, files) for one in comparison.found]
            )
        probes = [*stored.probes, *new_probes]
        evidence.behaviour = stored.replace(probes=probes, code=self._key(evidence, files), comparison=comparison)
        if comparison.changes_code and comparison != known:
            self._log.detail(comparison.describe())
        return comparison

    def compare(self, evidence: Evidence, files: Files, new_probes: Sequence[Probe] = ()) -> Comparison:
        """Compares the files with the base, and leaves the evidence as it is."""
        key, stored = self._key(evidence, files), evidence.behaviour
        probes = [*stored.probes, *new_probes]
        if key in self._results and self._results[key][0].issuperset(probes):
            return self._results[key][1]
        if not self._last or self._last[0] != key:
            self._last = key, Comparer(self._evaluator, *self._versions(evidence, files), self._log)
        earlier = [one for one in stored.comparison.found if one.difference.label] if stored.comparison else []
        try:
            comparison = self._last[1].run(probes, earlier)
        except NotPrepared as error:
            comparison = Comparison(obstacle=str(error))
        self._results[key] = set(probes), comparison
        return comparison

    def failing(self, evidence: Evidence, files: Files) -> list[CheckOutcome]:
        """A check for each regression of the team's own change. In a review, a regression is a finding."""
        comparison = None if evidence.project.trusted else self.current(evidence, files)
        return [_as_check(difference) for difference in comparison.regressions] if comparison else []

    def _versions(self, evidence: Evidence, files: Files) -> tuple[Version, Version]:
        project, repository = evidence.project, self._evaluator.repository
        assert project.base
        base, before = project.trusted or project.base, evidence
        if not project.trusted:  # The base keeps its own packages, if the change replaces any.
            own = users_packages(evidence.app, self._evaluator.suite.settings, repository.files(base), project.folder)
            if project.dropped_packages or project.node_packages or not set(own.values()) <= set(project.packages):
                before = evidence.with_project(packages=sorted(own.values()), dropped_packages=[], node_packages={})
        base_files = self.public(evidence, repository.files(base))
        return Version(base, base_files, before), Version(project.base, self.public(evidence, files), evidence)

    def public(self, evidence: Evidence, files: Files) -> Files:
        """A role reads the results, so the code gets no more files than a role's command does."""
        commits = filter(None, (evidence.project.base, evidence.project.trusted))
        private = {
            path for commit in commits for path in private_files(self._evaluator.repository, commit).from_commands
        }
        return {path: file for path, file in files.items() if path not in private}

    def _key(self, evidence: Evidence, files: Files) -> str:
        code = {path: file for path, file in self.public(evidence, files).items() if affects_behaviour(path)}
        return digest_of(code, evidence.project.packages, evidence.project.node_packages)

    def _judged(self, found: Found, comparison: Comparison, evidence: Evidence, files: Files) -> Found:
        """A request that keeps behaviour needs no model to label a difference."""
        difference, request = found.difference, evidence.spec
        if not difference.is_promised:
            return found
        if found.had_no_result:
            return found.labelled("side_effect", "The input had no result before.")
        if (
            not comparison.compared.lines_changed
            and may_be_about_comments(request)
            and not evidence.project.node_packages
        ):
            return found.labelled("side_effect", "The code shows its own documentation.")
        gone = _names_gone(self._evaluator.repository.files(evidence.project.base), files)
        named = gone.intersection(re.findall(r"\w+", request), re.findall(r"\w+", difference.snippet))
        if named and LACKS_A_NAME.match(difference.after):
            return found.labelled("requested", f"The request renames, moves or removes {min(named)}.")
        return found.labelled("regression", "The request keeps behaviour as it is.")


def _names_gone(before: Files, files: Files) -> set[str]:
    """The words that a changed file no longer has, and the names of deleted files."""
    gone: set[str] = set()
    for path in [path for path in before if before[path] != files.get(path) and affects_behaviour(path)]:
        gone |= set(re.findall(r"\w+", text_of(path, before))) - set(re.findall(r"\w+", text_of(path, files)))
        gone |= set() if path in files else {posixpath.basename(path).partition(".")[0]}
    return gone


def _as_check(difference: Difference) -> CheckOutcome:
    name = hashlib.sha256(difference.snippet.encode(errors="replace")).hexdigest()[:12]
    details = f"It gave {difference.before}, and now gives {difference.after}. {difference.reason}"
    title = shorten(difference.input.replace("\n", "; "), 200)
    return CheckOutcome(f"behaviour::{name}", "behaviour", title, "failed", details, difference.snippet)


def doubt_about_refactor(result: Result, comparison: Comparison | None) -> str:
    """Why nothing shows that the new lines keep behaviour. A test that catches a bug in them reaches them too."""
    if result.request_kind != "same-behaviour" or not comparison or not comparison.new_lines:
        return ""
    if len(comparison.missed) < comparison.new_lines or (result.strength and result.strength.caught):
        return ""
    return (
        "Nothing shows that behaviour is kept: no input reached any of the new lines, and no test is known to. "
        f"Add an example or a --check that runs {listed([*comparison.missed])}."
    )


def remarks_on_behaviour(result: Result, comparison: Comparison | None) -> list[str]:
    """Sentences for the verdict of a change that has no regression."""
    if not comparison:
        return ["It was not compared with the old code, as compare_seconds is 0."] if result.request_kind else []
    if not comparison.changes_code or comparison.is_blind:
        return [comparison.describe().replace("\n", " ")] * comparison.changes_code
    compared, others = (
        comparison.compared,
        [one for one in result.differences if one.is_promised and one.label != "requested"],
    )
    unreached = [f"Not reached: {listed(compared.unreached)}."] if compared.unreached else []
    if result.request_kind == "same-behaviour" and not comparison.promised:
        tests, inputs = counted(result.tests.passed, "test"), counted(compared.inputs, "input")
        line = f"Refactor: {tests} still pass{'es' * (result.tests.passed == 1)}, and {inputs} give the same results."
        return [line, *([comparison.reach()] if unreached or compared.untraced else []), *unreached]
    places = listed(list(dict.fromkeys(one.place or "an unknown place" for one in others)))
    if result.request_kind == "new-behaviour" and not comparison.promised:
        finding = "The comparison did not see even the requested change, so it may have missed others."
    elif not others:
        finding = "Nothing else was found to change."
    elif all(one.label for one in others):
        finding = f"Behaviour also differs in {counted(len(others), 'way')} that nobody asked for, at {places}."
    else:
        finding = f"Behaviour differs in {counted(len(others), 'way')}, which no role has judged, at {places}."
    return [finding, comparison.reach(), *unreached]
