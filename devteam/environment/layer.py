"""Makes the layer that holds an environment's packages and set-up. Only this step has a network."""

import json
import posixpath
import re
import sys
import tempfile
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

from devteam.core.errors import NotPrepared
from devteam.core.text import shorten
from devteam.environment.detect import Environment
from devteam.environment.manifests import NODE_MANIFEST, OTHER_MANIFESTS, PYTHON_MANIFESTS
from devteam.environment.node.packages import certificates, fetching_variables
from devteam.environment.python.interpreter import Interpreter
from devteam.environment.python.wheels import Wheels, index_variables, is_hosts
from devteam.sandbox.protocol import File, Files, LayerBuilder, Outcome, digest_of, in_folder
from devteam.storage.event_log import EventLog
from devteam.workspace.paths import is_named_in

SUMMARY_FILE = "summary.json"
SETUP_MADE = "The set-up command made"
_KEEP_RESULTS = Path(__file__).with_name("inside") / "keep_results.sh"
_MANIFESTS = {*PYTHON_MANIFESTS, NODE_MANIFEST, *OTHER_MANIFESTS, "Makefile", "justfile", "go.sum", "go.work"}
_LOCK_OR_LIST = re.compile(r".*(\.lock|-lock\.\w+|\.gemspec|\.csproj)|.*requirements.*")


@dataclass(frozen=True)
class Setup:
    """The user's command, and the files of the user's own commit that it runs on."""

    command: str
    files: Files

    @property
    def defining_files(self) -> Files:
        """Manifests, the files that the command names, and those that these name in turn."""
        named = [path for path in self.files if is_named_in(self.command, path)]
        words = "\n".join([self.command, *(self.files[path].text or "" for path in named if path.endswith(".sh"))])
        return {
            path: file
            for path, file in self.files.items()
            if posixpath.basename(path) in _MANIFESTS or _LOCK_OR_LIST.fullmatch(path) or is_named_in(words, path)
        }


@dataclass
class Layer:
    environment: Environment
    setup: Setup | None
    interpreter: Callable[[], Interpreter]
    log: EventLog
    was_made: bool = False
    _notes: list[str] = field(default_factory=list)

    def key(self) -> str | None:
        """Covers all that defines it. None means that there is nothing to make."""
        python, node, setup = self.environment.python, self.environment.node, self.setup
        if not (python.has_packages or node or setup):
            return None
        lists = (python.requirements, python.asked_for, python.pins, python.local_names, python.build_requirements)
        return digest_of(
            setup.defining_files if setup else {},
            setup and (setup.command, self.environment.folder),
            (lists, sorted(index_variables().items()), sys.platform) if python.has_packages else None,
            [digest_of(needs.files, needs.command) for needs in node],
            _KEEP_RESULTS.read_bytes(),
        )

    def fill(self, builder: LayerBuilder) -> None:
        self.was_made = True
        self.log.announce("Preparing the environment. This happens once for these dependencies.")
        packages = self._add_python(builder) if self.environment.python.has_packages else []
        given = self._add_node(builder) | self._set_up(builder)
        if self.environment.node or self.setup:
            self._keep_results(builder, given)
        with tempfile.TemporaryDirectory() as scratch:
            Path(scratch, SUMMARY_FILE).write_text(json.dumps({"packages": packages, "notes": self._notes}))
            builder.add(Path(scratch))
        self.log.progress("storing the environment")

    def _add_python(self, builder: LayerBuilder) -> list[str]:
        needs, python = self.environment.python, self.interpreter()
        self.log.progress(
            f"fetching {shorten(', '.join(needs.asked_for + needs.requirements) or 'the build tools', 200)}"
        )
        with tempfile.TemporaryDirectory() as scratch, tempfile.TemporaryDirectory() as folder:
            wheels = Wheels(python, Path(scratch), self._notes)
            wheels.install(Path(folder, "python"), needs.requirements, needs.asked_for, needs.pins, needs.local_names)
            wheels.install(Path(folder, "build"), needs.build_requirements)
            builder.add(Path(folder))
            names = sorted(path.stem.replace("-", " ") for path in Path(folder).glob("python/*.dist-info"))
        if not is_hosts(python):  # The layer is read-only later, and each run would compile it all anew.
            builder.run('$(command -v python || command -v python3) -I -m compileall -qq -j0 "$DEVTEAM_LAYER"', {}, {})
        return names

    def _add_node(self, builder: LayerBuilder) -> set[str]:
        given: set[str] = set()
        for needs in self.environment.node:
            self.log.progress(f"fetching the packages of {needs.source}")
            files = {**needs.files, **certificates()}
            outcome = builder.run(needs.command, files, fetching_variables())
            given |= files.keys()
            if outcome.exit_code:
                problem = f"Cannot fetch the packages of {needs.source}:\n{_ending(outcome)}\n"
                if not self.setup:
                    raise NotPrepared(f"{problem}Check the network, or install them with --setup-command.")
                self._notes.append(problem)
        return given

    def _set_up(self, builder: LayerBuilder) -> set[str]:
        if not self.setup:
            return set()
        self.log.progress("running the set-up command")
        command = (
            f'export PATH="$DEVTEAM_LAYER/node/bin:$PATH"\n{in_folder(self.environment.folder, self.setup.command)}'
        )
        if (outcome := builder.run(command, self.setup.files, {})).exit_code:
            raise NotPrepared(f"The set-up command failed:\n{_ending(outcome)}\nCorrect --setup-command.")
        return set(self.setup.files)

    def _keep_results(self, builder: LayerBuilder, given: set[str]) -> None:
        listing = File(b"".join(f"./{path}\0".encode(errors="surrogateescape") for path in given))
        outcome = builder.run(_KEEP_RESULTS.read_text(encoding="utf-8"), {".devteam-given": listing}, {})
        if outcome.exit_code:
            raise NotPrepared(f"Cannot store the environment:\n{_ending(outcome)}\nThe image needs find and xargs.")
        made = {line.removeprefix("./").partition("/")[0] for line in outcome.stdout.splitlines()}
        if self.setup and (made := {name for name in made if not _LOCK_OR_LIST.fullmatch(name)}):
            self._notes.append(
                f"{SETUP_MADE} {', '.join(sorted(made)[:5])}, which does not follow changes to the code. "
                "Build the project's own code in --test-command."
            )


def _ending(outcome: Outcome) -> str:
    output = f"{outcome.stdout.strip()[-600:]}\n{outcome.stderr.strip()[-900:]}".strip()
    return f"{output}\n[{f'it {outcome.exceeded}' if outcome.exceeded else f'exit {outcome.exit_code}'}]".strip()
