"""Runs inputs on one version of the code. What comes back is JSON text from untrusted code, and is only compared."""

import json
import shlex
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass

from pydantic import TypeAdapter, ValidationError

from devteam.checks.comparison.changed_code import Side
from devteam.checks.comparison.counters import with_counters
from devteam.checks.comparison.program import Program
from devteam.checks.evaluator import Evaluator
from devteam.checks.evidence import Evidence
from devteam.core.text import printable
from devteam.sandbox.protocol import File, Files, plain_files

HANGS = "does not end"
_OUTPUT_BYTES, _GRACE_SECONDS = 100_000_000, 20
_COMMANDS = {
    True: 'PYTHONHASHSEED={seed} python "$DEVTEAM_TOOLS/checks/run_inputs.py" {plan} {seed}',
    False: 'node --no-warnings "$DEVTEAM_TOOLS/checks/run_inputs.mjs" {plan} {seed}',
}
_LINE = TypeAdapter(tuple[int, dict[str, str], dict[str, list[int]], float])


@dataclass(frozen=True)
class Observation:
    """`aspects` has the `result`, and whatever else there was: `output`, `warnings`, `files` and changed variables."""

    aspects: Mapping[str, str]
    lines: frozenset[tuple[str, int]] = frozenset()
    seconds: float = 0

    @property
    def result(self) -> str:
        return self.aspects.get("result", "")

    @property
    def has_raised(self) -> bool:
        return self.result.startswith("raises ")


@dataclass(frozen=True)
class Version:
    commit: str  # Its packages are those of this commit.
    files: Files


class InputRunner:
    """`traced` are the files whose lines are reported."""

    def __init__(
        self, evaluator: Evaluator, evidence: Evidence, versions: Mapping[Side, Version], traced: Sequence[str]
    ) -> None:
        self._evaluator, self._evidence, self._versions, self._traced = evaluator, evidence, versions, traced
        self._loaded: dict[str, File] | None = None
        self._files: dict[Side, dict[str, File]] = {}
        self._with_counters: dict[Side, dict[str, File]] = {}
        layers = {self._prepare(side) for side in versions}
        self._shares_packages = len(layers) == 1
        self.complaint = ""  # The last words of an interpreter that ran no input.

    def explore(self, side: Side, programs: Sequence[Program], seconds: float) -> dict[Program, Observation]:
        """Runs as many inputs as the time allows, one after the other in a few processes, and traces them."""
        self._switch_to(side, self._files[side] | self._with_counters[side])
        return self._run(programs, {"seconds": seconds, "limit": 1, "traced": self._traced, "alone": False}, 0)

    def repeat(self, side: Side, programs: Sequence[Program], seeds: range) -> list[dict[Program, Observation]]:
        """Runs each input in a process of its own, on untouched files, once for each seed of chance and of hashes."""
        self._loaded = None
        self._switch_to(side, self._files[side])
        return [self._run(programs, {"seconds": 20, "limit": 2, "traced": [], "alone": True}, s) for s in seeds]

    def _prepare(self, side: Side) -> str | None:
        """Returns the key of the side's packages."""
        version, suite = self._versions[side], self._evaluator.suite
        files = self._evaluator.prepare(self._evidence, version.files, version.commit)
        if any(path.endswith(".py") for path in self._traced):
            suite.provider.python.provide_pytest(is_required=False)
        if side not in self._files:
            self._files[side] = suite.provider.built.generated | suite.safe(files)
            scripts = [path for path in self._traced if path in self._files[side] and not path.endswith(".py")]
            self._with_counters[side] = {path: with_counters(path, self._files[side][path]) for path in scripts}
        return suite.provider.key

    def _switch_to(self, side: Side, files: dict[str, File]) -> None:
        """Both versions run at the same path, so that no path can tell them apart."""
        suite = self._evaluator.suite
        if not self._shares_packages:
            self._prepare(side)
        if self._loaded is None or not self._shares_packages:
            suite.load_with_services({})
            self._loaded = {}
        differing = {path: file for path, file in files.items() if self._loaded.get(path) != file}
        suite.sandbox.update(differing, self._loaded.keys() - files.keys())
        self._loaded = files

    def _run(self, programs: Sequence[Program], options: dict[str, object], seed: int) -> dict[Program, Observation]:
        suite, found = self._evaluator.suite, {}
        languages = sorted({program.scope.is_python for program in programs})
        for is_python in languages:
            own = [program for program in programs if program.scope.is_python == is_python]
            seconds = float(str(options["seconds"])) / len(languages)
            inputs = [[program.preamble, program.body, program.scope.suffix] for program in own]
            plan = options | {"seconds": seconds, "inputs": inputs, "root": suite.sandbox.app_folder}
            suite.sandbox.install("comparison", plain_files({"plan.json": json.dumps(plan)}))
            path = shlex.quote(f"{suite.sandbox.tools_folder}/comparison/plan.json")
            command = _COMMANDS[is_python].format(plan=path, seed=seed)
            outcome = suite.sandbox.run(command, seconds + _GRACE_SECONDS, _OUTPUT_BYTES)
            for line in outcome.stdout.split("\n"):
                with suppress(ValidationError, IndexError):
                    number, aspects, lines, took = _LINE.validate_json(line)
                    aspects = {printable(name): suite.private.blanked(text) for name, text in aspects.items()}
                    ran = frozenset((file, row) for file, rows in lines.items() for row in rows)
                    found[own[number]] = Observation(aspects, ran, took)
            if not outcome.stdout:
                self.complaint = outcome.ending
            if outcome.exceeded:
                self._loaded = None
                break
        return found
