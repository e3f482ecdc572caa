"""A shell for a role's own commands, in the project's environment. Nothing that runs here is evidence."""

import base64
import io
import secrets
import shlex
import tarfile
from collections.abc import Callable, Collection
from contextlib import suppress
from dataclasses import dataclass, field

from devteam.checks.evaluator import Evaluator
from devteam.checks.evidence import Evidence
from devteam.core.errors import Unavailable
from devteam.core.settings import unrunnable
from devteam.sandbox.protocol import File, Files
from devteam.workspace.paths import is_secret_path

_CACHES = (
    "node_modules", "__pycache__", ".pytest_cache", ".mypy_cache", ".ruff_cache", ".hypothesis", ".benchmarks", ".git",
    ".venv", ".coverage", ".nyc_output",
)  # fmt: skip
_PRUNED = "\\( " + " -o ".join(f"-name {name}" for name in _CACHES) + " \\) -prune -o \\( -type f -o -type l \\)"
_MARK = ': >"$TMPDIR/.devteam-mark"'
_OUTPUT_BYTES, _LISTING_BYTES, _CHANGED_BYTES = 400_000, 50_000_000, 20_000_000
_TIMED_OUT = 124
_RUN = """export PATH="$PWD/node_modules/.bin:$PATH" PYTHONPATH="$PYTHONPATH{import_paths}"
limit=; command -v timeout >/dev/null && limit="timeout -k 1 {seconds:g}"
$limit sh -c {command} >"$TMPDIR/{name}" 2>&1; status=$?
head -c {half} "$TMPDIR/{name}"; tail -c +{after} "$TMPDIR/{name}" | tail -c {half}
printf '{mark}%s{mark}' $status; cd {root} || exit
find . {pruned} -cnewer "$TMPDIR/.devteam-mark" -print0 || find . {pruned} -newer "$TMPDIR/.devteam-mark" -print0
printf {mark}; find . {pruned} -print0
"""


@dataclass(frozen=True)
class Ran:
    """`ending` says how, if not with exit code 0. None among the `changes` is a deletion."""

    output: str
    ending: str = ""
    changes: dict[str, File | None] = field(default_factory=dict)


class Shell:
    """It keeps the sandbox's files in step with the caller's, and sends only what differs."""

    def __init__(
        self, evaluator: Evaluator, evidence: Evidence, ignored: Callable[[Collection[str]], set[str]]
    ) -> None:
        self._evaluator, self._evidence, self._ignored = evaluator, evidence, ignored
        self._there: dict[str, File] = {}
        self._loads = -1

    def run(self, command: str, files: Files, output_name: str) -> Ran:
        """The whole output stays in `$TMPDIR`, under that name."""
        suite, mark = self._evaluator.suite, secrets.token_hex(8)
        seconds, half = suite.settings.suite_seconds, _OUTPUT_BYTES // 2
        values = {"command": shlex.quote(command), "root": shlex.quote(suite.sandbox.app_folder), "after": half + 1}
        values["import_paths"] = "".join(
            f":$PWD/{path}".removesuffix("/.") for path in self._evidence.baseline.import_paths
        )
        script = _RUN.format(seconds=seconds, name=output_name, half=half, mark=mark, pruned=_PRUNED, **values) + _MARK
        if problem := unrunnable(script):
            return Ran("", f"not run: the command {problem}")
        # What was just sent is no change of the command's.
        script = f"{_MARK}; sleep 0.01\n{script}" if self._send(files) else script
        outcome = suite.sandbox.run(script, seconds + 10, _LISTING_BYTES)
        output, *parts = outcome.stdout.split(mark)
        if outcome.exceeded or len(parts) != 3:
            self._loads = -1
            return Ran(output, f"stopped: it {outcome.exceeded or 'broke the shell'}. Its changes to files are lost")
        status, newer, present = parts[0], *({p[2:] for p in part.split("\0") if p} for part in parts[1:])
        ending = f"stopped: it did not end within {seconds:g} s" if status == str(_TIMED_OUT) else f"exit {status}"
        gone = {path for path in self._there.keys() - present if not set(path.split("/")).intersection(_CACHES)}
        changes: dict[str, File | None] = dict.fromkeys(filter(self._is_loaded, gone))
        if (fetched := self._fetch(newer - suite.provider.built.generated.keys())) is None:
            self._loads = -1
            return Ran(output, f"{ending}. It wrote too much into the project, so its changes to files are undone")
        changes |= fetched
        self._there = {path: file for path, file in (self._there | changes).items() if file}
        return Ran(output, "" if status == "0" else ending, changes)

    def _send(self, files: Files) -> bool:
        """Returns whether anything had to be sent."""
        suite = self._evaluator.suite
        if self._loads == suite.loads:
            differing = {path: file for path, file in files.items() if self._there.get(path) is not file}
            removed = self._there.keys() - files.keys()
            with suppress(Unavailable):  # An earlier command may have wrecked the folder.
                if differing or removed:
                    suite.sandbox.update(suite.safe(differing), [*removed, *differing])
                self._there = dict(files)
                return bool(differing or removed)
        whole = self._evaluator.prepare(self._evidence, files)
        suite.provider.provide_pytest(is_required=False)
        suite.load(whole)
        self._there, self._loads = dict(files), suite.loads
        return True

    def _is_loaded(self, path: str) -> bool:
        return not is_secret_path(path) and "\ufffd" not in path and path.isprintable()

    def _fetch(self, paths: set[str]) -> dict[str, File] | None:
        """Those that really differ, apart from new ones that git ignores. None if they are too many or too large."""
        suite, new = self._evaluator.suite, paths - self._there.keys()
        if not (paths := paths - (self._ignored(new) if new else set())):
            return {}
        names = shlex.join(f"./{path}" for path in sorted(paths))
        outcome = suite.sandbox.run(
            f"cd {shlex.quote(suite.sandbox.app_folder)} && tar -cf - {names} | base64", 60, _CHANGED_BYTES
        )
        found: dict[str, File] = {}
        try:
            with tarfile.open(fileobj=io.BytesIO(base64.b64decode(outcome.stdout)), mode="r:") as archive:
                for entry in [entry for entry in archive if entry.name[2:] in paths]:
                    content = archive.extractfile(entry) if entry.isfile() or entry.islnk() else None
                    data = content.read(_CHANGED_BYTES) if content else entry.linkname.encode(errors="replace")
                    found[entry.name[2:]] = File(data, bool(content and entry.mode & 0o100), not content)
        except (ValueError, KeyError, tarfile.TarError):
            return None
        sent = suite.safe({path: self._there[path] for path in found if path in self._there})
        changed = {path: file for path, file in found.items() if file != sent.get(path)}
        if suite.checkout:
            changed = {path: suite.checkout.stored(path, file) for path, file in changed.items()}
        return None if outcome.exceeded else changed
