"""Runs one linter or formatter on one version of the code, in the sandbox. The same run is never made twice."""

import base64
import posixpath
import secrets
import shlex
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from devteam.checks.evaluator import Evaluator
from devteam.checks.evidence import Evidence
from devteam.checks.outcomes import without_sandbox_paths
from devteam.core.text import printable, shorten
from devteam.environment.linters.install import launchers_of
from devteam.environment.linters.output import Problem, problems_in
from devteam.environment.linters.tools import Linter
from devteam.environment.manifests import upwards
from devteam.sandbox.protocol import Files, Outcome, digest_of, text_file
from devteam.storage.event_log import EventLog

_SCRIPT = ".devteam-lint"  # A list of files can be longer than a command may be.
_OUTPUT_LIMIT = 50_000_000
_NOT_STARTED = (126, 127)


@dataclass(frozen=True)
class Version:
    """Files, and the commit of the user's whose environment they are checked in."""

    evidence: Evidence
    commit: str
    files: Files


@dataclass(frozen=True)
class LintRun:
    """With a `failure`, the tool has not checked everything. It `is_absent` if the code cannot be the cause."""

    succeeded: bool
    failure: str = ""
    is_absent: bool = False
    problems: Sequence[Problem] = ()
    rewritten: Files = field(default_factory=dict)  # The files that a formatter changed, as it left them.


class LintRunner:
    def __init__(self, evaluator: Evaluator, log: EventLog) -> None:
        self._evaluator, self._log = evaluator, log
        self._runs: dict[str, LintRun] = {}

    def check(self, linter: Linter, version: Version) -> LintRun:
        """A linter or a type checker reads the whole project, since a change can break a file that it leaves alone."""
        key = digest_of(version.files, linter, version.commit, version.evidence.project)
        if key not in self._runs:
            files = self._prepare(version, version.files)
            paths = linter.select(version.files.keys() & files.keys()) if linter.takes_files else []
            outcome = self._execute(linter, files, _command(linter, paths))
            run = self._read(linter, outcome, {**self._evaluator.suite.provider.built.generated, **files})
            # Errors in what a build generates, or in a submodule, show that the tool works. They are not the change's.
            self._runs[key] = replace(run, problems=[one for one in run.problems if one.path in version.files])
        return self._runs[key]

    def format(self, linter: Linter, version: Version, paths: Sequence[str]) -> LintRun:
        """Runs a formatter, and reads back these files."""
        # Other files may hold its settings, but the code in them changes nothing.
        given = {path: file for path, file in version.files.items() if path in paths or _may_steer(linter, path)}
        key = digest_of(given, sorted(version.files), linter, paths, version.commit, version.evidence.project)
        if key not in self._runs:
            self._runs[key] = self._format(linter, version, paths)
        return self._runs[key]

    def _format(self, linter: Linter, version: Version, paths: Sequence[str]) -> LintRun:
        suite, mark = self._evaluator.suite, secrets.token_hex(8)
        # A formatter needs no build of these files, and the commit's own build is cached.
        own = self._evaluator.repository.files(version.commit)
        files = {path: file for path, file in self._prepare(version, own).items() if path not in own}
        files |= self._evaluator.shareable(version.evidence, version.files)
        sent = suite.safe({path: files[path] for path in paths if path in files and not files[path].link})
        if not sent:
            return LintRun(succeeded=True)
        names = shlex.join(f"{suite.sandbox.app_folder}/{path}" for path in sent)
        reading = f'for file in {names}; do printf {mark}; base64 <"$file"; done'
        command = _command(linter, list(sent) if linter.takes_files else [])
        outcome = self._execute(linter, files, f"{command} >&2 || exit\n{reading}")
        contents = outcome.stdout.split(mark)[1:]
        if outcome.exit_code or linter.tool.broke_off(outcome.stderr) or len(contents) != len(sent):
            return self._failed(replace(outcome, stdout=""))
        rewritten = {}
        for (path, file), content in zip(sent.items(), contents, strict=True):
            new = replace(file, data=base64.b64decode(content))
            has_secret = self._log.secrets.redact_bytes(files[path].data) != files[path].data  # It was sent blanked.
            if new != file and not has_secret:
                rewritten[path] = suite.checkout.stored(path, new) if suite.checkout else new
        return LintRun(succeeded=True, rewritten=rewritten)

    def _prepare(self, version: Version, files: Files) -> Files:
        return self._evaluator.prepare(
            version.evidence, self._evaluator.shareable(version.evidence, files), version.commit
        )

    def _execute(self, linter: Linter, files: Files, command: str) -> Outcome:
        suite = self._evaluator.suite
        if linter.packages and (failure := suite.provider.linters.failure):
            return Outcome(127, "", failure)
        self._log.progress(f"running {linter.name}")
        places = [f"{suite.sandbox.layer_folder}/{launchers_of(linter)}"] if linter.packages else []
        places += [
            posixpath.join(suite.sandbox.app_folder, place, "node_modules/.bin") for place in upwards(linter.folder)
        ]
        script = f'export NO_COLOR=1 PATH={shlex.quote(":".join(places))}:"$PATH"\n'
        script += f"cd ./{shlex.quote(linter.folder)} || exit 127\n{command}"
        suite.load({**files, _SCRIPT: text_file(script)}, "")
        start = f'script=$(cat {_SCRIPT}); rm {_SCRIPT}; eval "$script"'
        outcome = suite.sandbox.run(start, suite.settings.suite_seconds, _OUTPUT_LIMIT)
        blanked = suite.private.blanked
        return replace(
            outcome,
            stdout=outcome.stdout if linter.tool.rewrites else blanked(outcome.stdout),
            stderr=blanked(outcome.stderr),
        )

    def _read(self, linter: Linter, outcome: Outcome, files: Files) -> LintRun:
        suite, tool, output = self._evaluator.suite, linter.tool, f"{outcome.stdout}\n{outcome.stderr}"
        with_warnings = linter.fails_on_warnings
        problems = [
            replace(problem, text=problem.rule or "an error") if problem.path in suite.private.from_prompts else problem
            for problem in problems_in(
                output, files, linter.folder, suite.sandbox.app_folder, with_warnings=with_warnings
            )
        ]
        if outcome.exit_code and (tool.broke_off(output) or not problems or outcome.exit_code not in tool.exit_codes):
            return replace(self._failed(outcome), problems=problems)
        was_lenient = tool.lenient and with_warnings
        return LintRun(succeeded=not (outcome.exit_code or (was_lenient and problems)), problems=problems)

    def _failed(self, outcome: Outcome) -> LintRun:
        output = without_sandbox_paths(printable(f"{outcome.stdout.strip()}\n{outcome.stderr.strip()}")).strip()
        output = output.rpartition("\n")[2] if output.startswith("Traceback") else output
        how = (
            f"It {outcome.exceeded}."
            if outcome.exceeded
            else shorten(output, 1_500) or f"It ends with exit {outcome.exit_code}."
        )
        return LintRun(False, how, is_absent=bool(outcome.exceeded) or outcome.exit_code in _NOT_STARTED)


def _command(linter: Linter, paths: Sequence[str]) -> str:
    if linter.tool.lenient and linter.fails_on_warnings:
        linter = replace(linter, options=(*linter.options, linter.tool.lenient))
    relative = [posixpath.relpath(f"/{path}", f"/{linter.folder}") for path in paths]
    return linter.command(linter.tool.flags, shlex.join(f"./{path}" if path[0] in "-@" else path for path in relative))


def _may_steer(linter: Linter, path: str) -> bool:
    return not (linter.takes_files and linter.tool.reads(path)) or linter.tool.is_set_by(path) or path.endswith(".json")
