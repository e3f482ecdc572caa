"""Takes a package's test script apart, so that a linter in it cannot keep the tests from running."""

import posixpath
import re
import shlex
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from fnmatch import fnmatchcase
from typing import Any

from devteam.environment.manifests import is_aside, joined, under, upwards
from devteam.environment.node.packages import dependencies_of
from devteam.sandbox.protocol import Files
from devteam.workspace.paths import SCRIPT_SUFFIXES, is_runnable_test

_RUNNERS = {
    "Vitest": r"(?<![\w.-])vitest(?![\w./-])",
    "Jest": r"(?<![\w.-])jest(\.js)?(?![\w./-])|react-scripts test",
    "node:test": r" --test( |$)|\bborp\b",
    "Mocha": r"(?<![\w.-])_?mocha(?![\w./-])",
    "AVA": r"(^| )ava( |$)",
    "tape": r"(^| )tape( |$)",
    "tap": r"^(\S+=\S* |cross-env |npx )*tap( |$)",
}
_UNKNOWN_RUNNER = "the project's test script"
FRAMEWORKS = (*_RUNNERS, _UNKNOWN_RUNNER)
_STATIC_CHECK = re.compile(
    r"(^| )(eslint|xo|standard|ts-standard|neostandard|semistandard|prettier|biome|oxlint|jshint|tslint|dtslint|tsd|"
    r"tstyche|attw|publint|knip|flow|size-limit|markdownlint\S*|oxfmt|dprint)( |$)|\b(vue-)?ts(c|go) .*--noEmit"
)
_OTHER_SCRIPT = re.compile(
    r"(?:(?:corepack )?(?:npm|pnpm|yarn|bun)(?: -s| --silent)?(?: run| run-script)?(?: -s| --silent)?|node --run)"
    r" ([\w:.-]+)(?: --)?( .*)?"
)
_IN_OTHER_PACKAGE = re.compile(r" (-w|--workspace|-r\b|--recursive|--prefix|--filter)")
_SHELL_LOGIC = re.compile(r"\|\||[(){;]\s|\$\(|^\(|\bcd .*\b(npm|pnpm|yarn) ")
_MATCHING_SCRIPTS = re.compile(r"""pnpm run(?: --[\w-]+)* ['"]?/(\^?[\w:-]+(?:\.[*+])?\$?)/['"]?""")
_SEVERAL_SCRIPTS = re.compile(r"(?:run-s|run-p|npm-run-all2?) (.*)")
_ENTRY_IMPORT = r"""(?:from|require\(|import\()\s*['"](?:{name}|(?:\.\./?)+|[./]+/(?:{built})(?:/[^'"]*)?)['"]"""


@dataclass(frozen=True)
class TestScript:
    framework: str
    steps: list[str]
    left_out: list[str]
    variables: dict[str, str]  # The variables that npm would set.

    def command(self, folder: str) -> str:
        """Each step runs even if an earlier one fails."""
        tools = ":".join(f"$PWD/{'../' * depth}node_modules/.bin" for depth in range(len(upwards(folder))))
        steps = ""
        for step in self.steps:
            # A runner reports its own failures. One of those would hide that of a plain step in the exit code.
            is_plain = self.framework in _RUNNERS and not _framework(step)
            record = f'; printf "%s\\n" {shlex.quote(step)} >>"$DEVTEAM_REPORTS/failed.steps"' if is_plain else ""
            steps += f"{{ {step}\n}} || {{ status=$?{record}; }}\n"
        # Tests may skip themselves under CI, so only a runner that would otherwise wait for edits is told so.
        waits = "CI=true " if re.search(r"react-scripts|craco|watch|vitest(?! run)", steps) else ""
        given = "".join(f"{name}={shlex.quote(value)} " for name, value in self.variables.items())
        return f'export {waits}{given}PATH="{tools}:$PATH"; status=0\n{steps}exit $status'


def script_tests(files: Files, folder: str) -> list[str]:
    """The test files of a package, relative to its folder."""
    paths = [path for path in under(folder, files) if path.endswith(SCRIPT_SUFFIXES) and not is_aside(path)]
    paths = [path for path in paths if not re.search(r"\.(d|test-d)\.\w+$", path)]
    named = list(filter(is_runnable_test, paths))
    return named or [path for path in paths if re.search(r"^(tests?|spec)/|(^|/)__tests__/", path)]


def has_test_script(manifest: Mapping[str, Any]) -> bool:
    return "no test specified" not in (manifest.get("scripts") or {}).get("test", "no test specified")


def test_script(files: Files, folder: str, manifest: Mapping[str, Any]) -> TestScript:
    scripts = manifest.get("scripts") or {}
    all_steps = list(_steps(scripts, "test", ())) if has_test_script(manifest) else []
    left_out = _static_checks(all_steps)
    steps = [step for step in all_steps if step not in left_out] or [_default_step(manifest)]
    # Only tap's own reporter names single tests, and it is the default where there is no terminal.
    steps = [re.sub(r" (--reporter|-R)[= ]?\S+", "", step) if _framework(step) == "tap" else step for step in steps]
    if _needs_build(files, folder, manifest):
        building = list(_steps(scripts, "build", ()))
        if not set(building) <= set(steps):
            steps = building + steps
    framework = next(filter(None, map(_framework, steps)), _UNKNOWN_RUNNER)
    return TestScript(framework, steps, left_out, _npm_variables(manifest))


def _static_checks(steps: list[str]) -> list[str]:
    """The linters and type checks. A `tsc` before the last runner stays, as it may build what the tests import."""
    last_runner = max((at for at, step in enumerate(steps) if _framework(step)), default=len(steps))
    checks = []
    for at, step in enumerate(steps):
        is_late_compile = at > last_runner and re.match(r"tsc\b", step)
        if not _framework(step) and (_STATIC_CHECK.search(step) or is_late_compile):
            checks.append(step)
    return checks


def _default_step(manifest: Mapping[str, Any]) -> str:
    installed = dependencies_of(manifest)
    if "vitest" in installed:
        return "vitest run"
    return "jest" if "jest" in installed else "node --test"


def _npm_variables(manifest: Mapping[str, Any]) -> dict[str, str]:
    values = {key: manifest[key] for key in ("name", "version") if key in manifest}
    values |= {f"config_{key}": value for key, value in dict(manifest.get("config") or {}).items()}
    usable = {f"npm_package_{key}": str(value) for key, value in values.items() if re.fullmatch(r"\w+", key, re.ASCII)}
    return usable | {"npm_lifecycle_event": "test"}


def _framework(step: str) -> str | None:
    return next((name for name, pattern in _RUNNERS.items() if re.search(pattern, step)), None)


def _steps(scripts: Mapping[str, str], name: str, callers: tuple[str, ...], arguments: str = "") -> Iterator[str]:
    """The commands of a script, with those of its hooks and of the scripts that it calls."""
    if name in callers:
        return
    if f"pre{name}" in scripts:
        yield from _steps(scripts, f"pre{name}", (*callers, name))
    for step in _split(scripts[name] + arguments):
        other = _OTHER_SCRIPT.fullmatch(step)
        if other and other[1] in scripts and not _IN_OTHER_PACKAGE.search(step):
            yield from _steps(scripts, other[1], (*callers, name), other[2] or "")
        elif matching := _MATCHING_SCRIPTS.fullmatch(step):
            for found in [key for key in scripts if re.search(matching[1], key)]:
                yield from _steps(scripts, found, (*callers, name))
        elif several := _SEVERAL_SCRIPTS.fullmatch(step):
            for pattern in several[1].split():
                for found in [key for key in scripts if fnmatchcase(key, pattern.strip("'\""))]:
                    yield from _steps(scripts, found, (*callers, name))
        else:
            yield step
    if f"post{name}" in scripts:
        yield from _steps(scripts, f"post{name}", (*callers, name))


def _split(script: str) -> list[str]:
    """A script with more logic than `&&` stays whole."""
    steps = [step.strip() for step in script.split("&&")]
    try:
        for step in steps:
            shlex.split(step)
    except ValueError:
        return [script]
    return [script] if _SHELL_LOGIC.search(script) else list(filter(None, steps))


def _needs_build(files: Files, folder: str, manifest: Mapping[str, Any]) -> bool:
    """Whether tests import an entry file that only the build script makes."""
    entries = re.findall(r"[\w./-]+/[\w.-]+\.[cm]?js\b", repr([manifest.get("main"), manifest.get("exports")]))
    built = {posixpath.normpath(entry).partition("/")[0] for entry in entries if joined(folder, entry) not in files}
    built = {name for name in built if not under(joined(folder, name), files)}
    if not built or "build" not in (manifest.get("scripts") or {}):
        return False
    pattern = _ENTRY_IMPORT.format(name=re.escape(str(manifest.get("name"))), built="|".join(map(re.escape, built)))
    return any(re.search(pattern, files[joined(folder, path)].text or "") for path in script_tests(files, folder))
