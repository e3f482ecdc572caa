"""Puts an environment into a sandbox: its layer of packages, Python's paths, and the project's own build."""

import json
from functools import cached_property

from devteam.core.errors import NotPrepared
from devteam.core.settings import Settings
from devteam.environment.detect import Environment
from devteam.environment.layer import SETUP_MADE, SUMMARY_FILE, Layer, Setup
from devteam.environment.python.build import Built, build
from devteam.environment.python.interpreter import Interpreter, NoPython, interpreter_of, venv_files
from devteam.environment.python.wheels import NoSuchWheel
from devteam.sandbox.own_pytest import pytest_files
from devteam.sandbox.protocol import Files, Sandbox, digest_of
from devteam.storage.event_log import EventLog

_NAMED_PACKAGES = 12


class Provider:
    """`built` belongs to the files that were last given to `enter`. `notes` say what the environment lacks."""

    def __init__(self, sandbox: Sandbox, settings: Settings, log: EventLog) -> None:
        self._sandbox, self._settings, self._log = sandbox, settings, log
        self.built, self.notes = Built(), list[str]()
        self.key: str | None = None
        self._packages: list[str] = []
        self._venv: Files | None = None
        self._builds: dict[str, Built] = {}
        self._said: set[str] = set()
        self._failed: set[str | None] = set()
        self._has_lent = False

    @cached_property
    def interpreter(self) -> Interpreter:
        return interpreter_of(self._sandbox)

    @property
    def lacking(self) -> list[str]:
        """The notes on packages that are missing, or at other versions than the project's."""
        return [note for note in self.notes if not note.startswith(SETUP_MADE)]

    def enter(self, environment: Environment, trusted: Files, files: Files) -> None:
        """The set-up command runs on the `trusted` files, and the project's build on `files`."""
        command = self._settings.setup_command
        layer = Layer(environment, Setup(command, trusted) if command else None, lambda: self.interpreter, self._log)
        for note in environment.notes:
            self._say(note)
        for note in environment.gaps + environment.python.notes:
            self._say(note, warning=True)
        if (key := layer.key()) != self.key and key not in self._failed:
            self._switch(key, layer)
        projects, self.built = environment.python.projects, Built()
        if projects and key == self.key:
            if (name := digest_of(files, key, environment.version, projects)) not in self._builds:
                self._link()
                self._builds[name] = build(projects, files, environment.version, key or "", self._sandbox, self._log)
            self.built = self._builds[name]
            self._say(self.built.error, warning=True)
        if environment.python.has_packages or self._venv is not None:
            self._link()

    def provide_pytest(self, is_required: bool) -> None:
        """devteam lends its own, where neither the project nor the image has one."""
        try:
            has_pytest = self.interpreter.has_pytest or any(name.startswith("pytest ") for name in self._packages)
        except NoPython:
            if is_required:
                raise
            return
        if not has_pytest and not self._has_lent:
            self._sandbox.install("lent", pytest_files())
            self._has_lent = True
        self._link()

    def _switch(self, key: str | None, layer: Layer) -> None:
        try:
            self._sandbox.use_layer(key, layer.fill)
        except NotPrepared as error:
            if isinstance(error, NoSuchWheel) or not self._settings.allow_untested:
                self._sandbox.use_layer(None, layer.fill)
                self.key, self._packages = None, []
                raise
            self._failed.add(key)
            self._say(str(error), warning=True)
            return
        self.key, self._packages, self.notes = key, [], []
        if key:
            self._sandbox.load({})
            summary = json.loads(self._sandbox.run(f'cat "$DEVTEAM_LAYER/{SUMMARY_FILE}"', 60).stdout)
            self._packages, self.notes = summary["packages"], summary["notes"]
            self._describe(layer)
        if layer.setup:  # It may have installed another Python, or pytest.
            self.__dict__.pop("interpreter", None)
            self._venv = None

    def _describe(self, layer: Layer) -> None:
        names, count = self._packages[:_NAMED_PACKAGES], len(self._packages)
        names += [f"{count - len(names)} more"] if count > len(names) else []
        names += [f"those of {needs.source}" for needs in layer.environment.node]
        names += ["what the set-up command installed"] if layer.setup else []
        if names and (listed := ", ".join(names)) not in self._said:
            self._said.add(listed)
            self._log.notice(f"Packages{'' if layer.was_made else ' (cached)'}: {listed}.")
        for note in self.notes:
            self._say(note, warning=True)

    def _link(self) -> None:
        if self._venv != self.built.installed:
            self._sandbox.install("venv", venv_files(self.interpreter, self._sandbox, self.built.installed))
            self._venv = self.built.installed

    def _say(self, sentence: str, warning: bool = False) -> None:
        if sentence and sentence not in self._said:
            self._said.add(sentence)
            self._log.notice(sentence, warning=warning)
