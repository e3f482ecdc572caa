"""Runs inputs on one version of the code. What comes back is JSON text from untrusted code, and is only compared."""

import json
import shlex
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass

from pydantic import TypeAdapter, ValidationError

from devteam.checks.comparison.changed_code import Side
from devteam.checks.comparison.counters import with_counters
from devteam.checks.comparison.program import Language, Program
from devteam.checks.evaluator import Evaluator
from devteam.checks.evidence import Evidence
from devteam.core.text import printable
from devteam.sandbox.protocol import File, Files, plain_files

HANGS, LONGEST_INPUT = "does not end", 1.0
_OUTPUT_BYTES, _GRACE_SECONDS, _REPEAT_SECONDS = 100_000_000, 120, 20
_COMMANDS: dict[Language, str] = {
    "python": 'PYTHONHASHSEED={seed} python "$DEVTEAM_TOOLS/checks/run_inputs.py" {plan} {seed}',
    "script": 'node --no-warnings "$DEVTEAM_TOOLS/checks/run_inputs.mjs" {plan} {seed}',
    "shell": 'PYTHONHASHSEED={seed} python "$DEVTEAM_TOOLS/checks/run_commands.py" {plan} {seed}',
}
_IN_A_CHILD = "import devteam_steady\ndevteam_steady.watch_this_process()\n"
_LINE = TypeAdapter(tuple[int, dict[str, str], dict[str, list[int]], float])


@dataclass(frozen=True)
class Observation:
    """`aspects` has the `result`, and any error's `message`, `output`, `warnings`, `files` and changed variables."""

    aspects: Mapping[str, str]
    lines: frozenset[tuple[str, int]] = frozenset()
    seconds: float = 0
    is_refusal: bool = False  # The project raised the error on purpose, or a command exited with one.
    crash: str = ""  # The message of any other error. It tells of the code's insides, so it is not compared.

    @property
    def result(self) -> str:
        return self.aspects.get("result", "")

    @property
    def has_raised(self) -> bool:
        return self.result.startswith("raises ")


@dataclass(frozen=True)
class Version:
    """One side of a comparison. It gets the packages of `commit`, and those that the `evidence` adds."""

    commit: str
    files: Files
    evidence: Evidence


class InputRunner:
    """`traced` are the files whose lines are reported. `set_up` is Python code that must precede any input."""

    def __init__(
        self, evaluator: Evaluator, versions: Mapping[Side, Version], traced: Sequence[str], set_up: str
    ) -> None:
        self._evaluator, self._versions, self._traced, self._set_up = evaluator, versions, traced, set_up
        self._loaded: dict[str, File] | None = None
        self._given: dict[Side, Files] = {}
        self._files: dict[Side, dict[str, File]] = {}  # As the sandbox holds them.
        self._with_counters: dict[Side, dict[str, File]] = {}
        self._shares_packages = len({self._prepare(side) for side in versions}) == 1
        self._prepared: Side | None = None
        base, head = self._files["base"], self._files["head"]
        self._changed = [path for path in {*base, *head} if path.endswith(".py") and base.get(path) != head.get(path)]
        self.overhead = 0.0  # The seconds that the last run took besides its inputs.
        self.complaint = ""  # The last words of an interpreter that ran no input.

    def forget_sandbox(self) -> None:
        """To be called if anything else has used the sandbox."""
        self._loaded = self._prepared = None

    def explore(
        self, side: Side, programs: Sequence[Program], seconds: float, limit: float
    ) -> dict[Program, Observation]:
        """Runs as many inputs as the time allows, in a few processes, and traces them. Each has `limit` seconds."""
        self._switch_to(side, self._files[side] | self._with_counters[side])
        return self._run(programs, seconds, {"limit": limit, "traced": self._traced, "alone": False}, 0)

    def repeat(self, side: Side, programs: Sequence[Program], seed: int) -> dict[Program, Observation]:
        """Runs each input in a process of its own, with this seed for chance and for hashes."""
        self._switch_to(side, self._files[side])
        return self._run(programs, _REPEAT_SECONDS, {"limit": LONGEST_INPUT, "traced": [], "alone": True}, seed)

    def reload(self) -> None:
        """The next inputs get untouched files."""
        self._loaded = None

    def _prepare(self, side: Side) -> str | None:
        """Returns the key of the side's packages."""
        version, suite = self._versions[side], self._evaluator.suite
        files = self._evaluator.prepare(version.evidence, version.files, version.commit)
        if any(path.endswith(".py") for path in self._traced):
            suite.provider.python.provide_pytest(is_required=False)
        if side not in self._files:
            self._given[side], self._files[side] = files, suite.provider.built.generated | suite.safe(files)
            scripts = [path for path in self._traced if path in self._files[side] and not path.endswith(".py")]
            self._with_counters[side] = {path: with_counters(path, self._files[side][path]) for path in scripts}
        return suite.provider.key

    def _switch_to(self, side: Side, files: dict[str, File]) -> None:
        """Both versions run at the same path, so that no path can tell them apart."""
        suite, began = self._evaluator.suite, time.monotonic()
        if self._prepared != side and not (self._prepared and self._shares_packages):
            self._prepare(side)
            self._prepared, self._loaded = side, None
        if self._loaded is None:
            suite.load_with_services(self._given[side])
            self._loaded = suite.provider.built.generated | suite.safe(self._given[side])
        differing = {path: file for path, file in files.items() if self._loaded.get(path) != file}
        if differing or self._loaded.keys() - files.keys():
            suite.sandbox.update(differing, self._loaded.keys() - files.keys())
        self._loaded, self.overhead = files, time.monotonic() - began

    def _run(
        self, programs: Sequence[Program], seconds: float, options: dict[str, object], seed: int
    ) -> dict[Program, Observation]:
        sandbox, found = self._evaluator.suite.sandbox, dict[Program, Observation]()
        languages = sorted({program.scope.language for program in programs})
        shared = {"root": sandbox.app_folder, "changed": self._changed, "set_up": self._set_up}
        for language in languages:
            began, own = time.monotonic(), [program for program in programs if program.scope.language == language]
            inputs = [[program.preamble, program.body, program.scope.suffix] for program in own]
            share = 1 if options["alone"] else max(len(own) / len(programs), 0.5 / len(languages))
            plan = json.dumps(options | shared | {"inputs": inputs, "seconds": seconds * share})
            sandbox.install("comparison", plain_files({"plan.json": plan, "sitecustomize.py": _IN_A_CHILD}))
            path = shlex.quote(f"{sandbox.tools_folder}/comparison/plan.json")
            command = _COMMANDS[language].format(plan=path, seed=seed)
            outcome = sandbox.run(command, seconds + _GRACE_SECONDS, _OUTPUT_BYTES)
            observations = self._read(outcome.stdout)
            found |= {own[number]: one for number, one in observations.items() if 0 <= number < len(own)}
            if -1 in observations:
                self.overhead += max(time.monotonic() - began - observations[-1].seconds, 0)
            if not outcome.stdout:
                self.complaint = outcome.ending
            if outcome.exceeded:
                self._loaded = None
                break
        return found

    def _read(self, output: str) -> dict[int, Observation]:
        found, private = {}, self._evaluator.suite.private
        for line in output.split("\n"):
            with suppress(ValidationError):
                number, aspects, lines, seconds = _LINE.validate_json(line)
                is_refusal = bool(aspects.pop("refused", ""))
                aspects = {printable(name): private.blanked(text) for name, text in aspects.items()}
                crash = "" if is_refusal else aspects.pop("message", "")
                ran = frozenset((path, row) for path, rows in lines.items() for row in rows)
                found[number] = Observation(aspects, ran, seconds, is_refusal, crash)
        return found
