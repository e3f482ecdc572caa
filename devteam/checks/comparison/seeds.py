"""Gathers the first inputs of a comparison from the project, and from the tester's probes."""

import math
import posixpath
import re
import time
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import islice

from devteam.checks.comparison.changed_code import ChangedCode, can_be_traced
from devteam.checks.comparison.commands import SHELL, Commands
from devteam.checks.comparison.direct_calls import direct_calls, exported_names
from devteam.checks.comparison.found import Probe
from devteam.checks.comparison.handlers import requests_to_handlers
from devteam.checks.comparison.program import Program
from devteam.checks.comparison.python_inputs import inputs_in_documentation, inputs_in_probe, inputs_in_tests
from devteam.checks.comparison.script_inputs import inputs_in_script_probe, inputs_in_script_tests
from devteam.checks.comparison.signatures import RARE_WORD, Signatures, name_of
from devteam.checks.evidence import Evidence
from devteam.core.fences import SHELL_LANGUAGES, fenced_blocks
from devteam.core.settings import unrunnable
from devteam.environment.manifests import is_aside, joined, under
from devteam.sandbox.protocol import Files
from devteam.workspace.paths import is_runnable_test, is_test_path
from devteam.workspace.source import text_of

_MOST_SEEDS, _MOST_OF_A_FILE, _MOST_COMMANDS, _MOST_PAGES = 2_500, 1_200, 60, 3
_MOST_NEW, _MOST_EDITED_FILES = 100, 3
_SCRIPT_SUFFIXES = {"js": ".js", "javascript": ".js", "mjs": ".js", "cjs": ".js", "ts": ".ts", "typescript": ".ts"}
_DJANGO = """import os, django; os.environ["DJANGO_SETTINGS_MODULE"] = "{settings}"; django.setup()
from django.test import utils; from django.db import connections; from django.conf import settings
settings.PASSWORD_HASHERS = ["django.contrib.auth.hashers.MD5PasswordHasher"]
for database in connections.all(): database.settings_dict["TEST"]["MIGRATE"] = False
utils.setup_test_environment(); utils.setup_databases(0, False); connections.close_all()"""


def django_set_up(settings: str) -> str:
    """Code that starts Django on an empty test database, as its runner does. A pasted snippet needs it too."""
    return _DJANGO.format(settings=settings) if settings else ""


def probes_in(text: str) -> list[Probe]:
    return [Probe(language=block.language, code=block.body) for block in fenced_blocks(text)]


def inputs_of(probe: Probe) -> list[Program]:
    """There are none if the probe is in a language that cannot be run, or shows no value."""
    if probe.language in ("python", "py", "python3", "pycon"):
        return list(inputs_in_probe(probe.code))
    if probe.language in _SCRIPT_SUFFIXES:
        return list(inputs_in_script_probe(probe.code, _SCRIPT_SUFFIXES[probe.language]))
    script = re.sub(r"(?m)^\$ ", "", probe.code).strip() if probe.code.startswith("$ ") else probe.code.strip()
    return [Program(script, SHELL)] if probe.language in SHELL_LANGUAGES and script and not unrunnable(script) else []


@dataclass(frozen=True)
class Seeds:
    """`paths` are all the files that differ and are no tests."""

    changed: ChangedCode
    paths: Sequence[str]
    signatures: Signatures
    base: Files
    head: Files
    evidence: Evidence

    def read(self, deadline: float) -> list[Program]:
        """The inputs that are likeliest to reach the change come first, as there may be no time for all."""
        names, seeds = self._names, dict[Program, None]()
        for source in self._sources():
            programs = [
                program for program in dict.fromkeys(islice(source, 3 * _MOST_OF_A_FILE)) if program not in seeds
            ]
            programs.sort(key=lambda program: names.isdisjoint(re.findall(r"\w+", program.body)))
            seeds |= dict.fromkeys(programs[:_MOST_OF_A_FILE])
            if len(seeds) >= _MOST_SEEDS or (time.monotonic() > deadline and len(seeds) > _MOST_COMMANDS):
                break
        return list(seeds)[:_MOST_SEEDS]

    @cached_property
    def _names(self) -> set[str]:
        return {name_of(node) for _, node in self.changed.definitions} - {"", "__init__"}

    def _sources(self) -> Iterator[Iterable[Program]]:
        files, folder, paths = self.head, self.evidence.project.folder, self.paths
        own = [joined(folder, path) for path in under(folder, files)]
        tests = [path for path in own if can_be_traced(path) and is_test_path(path) and not is_aside(path)]
        tests = [path for path in tests if is_runnable_test(path) or not path.endswith(".py")]
        has_python = {path.endswith(".py") for path in paths if can_be_traced(path)} or {True, False}
        tests = [path for path in tests if path.endswith(".py") in has_python]
        yield islice(self._inputs_of_new_tests(tests), _MOST_NEW)
        yield direct_calls(self.changed, self.signatures, self.base, files, folder)
        yield exported_names(self.changed, self.base, files, folder)
        yield requests_to_handlers(self.changed, files, folder)
        yield islice(Commands(files, folder, self.evidence).inputs(), _MOST_COMMANDS)
        if modules := [path for path in paths if path.endswith(".py")]:
            pages = [path for path in own if path.endswith((".md", ".rst")) and self._relevance(path)[1]]
            for path in [*modules, *sorted(pages, key=self._relevance)[-_MOST_PAGES:]]:
                yield inputs_in_documentation(path, text_of(path, files), folder)
        for path in sorted(tests, key=self._relevance, reverse=True):
            yield self._inputs_in(path, files)

    def _inputs_of_new_tests(self, tests: Sequence[str]) -> Iterator[Program]:
        """New tests were written for the change, and often stand last in a file that is too long to try whole."""
        edited = [path for path in tests if self.base.get(path) != self.head[path]]
        for path in sorted(edited, key=self._relevance, reverse=True)[:_MOST_EDITED_FILES]:
            old = {program.body for program in self._inputs_in(path, self.base)} if path in self.base else set()
            yield from (program for program in self._inputs_in(path, self.head) if program.body not in old)

    def _inputs_in(self, test: str, files: Files) -> Iterable[Program]:
        folder = self.evidence.project.folder
        if test.endswith(".py"):
            return inputs_in_tests(test, files, folder)
        return inputs_in_script_tests(test, text_of(test, files), folder)

    @cached_property
    def _rare_names(self) -> set[str]:
        return set(re.findall(rf"\w{{{RARE_WORD},}}", self.signatures.code_near(self.changed)))

    def _relevance(self, path: str) -> tuple[bool, float]:
        """Whether a file is new or named after the changed code, and how densely it names that code or what it uses."""
        names, words = self._names, re.findall(r"\w+", text_of(path, self.head))
        stems = {posixpath.basename(one.removesuffix("/__init__.py")).split(".")[0].strip("_") for one in self.paths}
        is_namesake = not stems.isdisjoint(re.split(r"[/.]|test_|_test", path))
        is_edited = is_test_path(path) and self.base.get(path) != self.head.get(path)
        mentions = sum(3 * (word in names) + (word in stems) for word in words)
        mentions += 20 * len(self._rare_names.intersection(words))
        return is_namesake or is_edited, mentions / math.sqrt(len(words) + 1)
