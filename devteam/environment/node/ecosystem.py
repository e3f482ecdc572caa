"""Node.js projects: their tests run by the `test` script of package.json, on the Node.js that they pin."""

import json
import re
import shlex
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path

from devteam.environment.conda import INSTALL_SCRIPT, finish_install, install_from_conda
from devteam.environment.ecosystem import (
    OWN_COMMAND,
    Built,
    Ecosystem,
    Environment,
    Layer,
    SingleResult,
    Sources,
    Suite,
    Toolchain,
)
from devteam.environment.manifests import MALFORMED, NODE_MANIFEST, joined, outermost_with, text_at, upwards
from devteam.environment.node.packages import manifest_at, node_fetch, workspace_root
from devteam.environment.node.script import FRAMEWORKS, has_test_script, script_tests, test_script
from devteam.environment.node.versions import Pin, pin_of
from devteam.sandbox.protocol import Files, LayerBuilder, Sandbox, text_file
from devteam.storage.event_log import EventLog
from devteam.team.schema import App
from devteam.workspace.paths import SCRIPT_SUFFIXES, is_test_path

_OWN_TEST_SCRIPT = re.compile(r'"test":\s*+"(?!.*no test specified)')
_WATCH_NODE = 'command -v node >/dev/null && PATH="$DEVTEAM_TOOLS/checks/reporting:$PATH"\n'
_STARTS_NODE = re.compile(r"\b(node|npm|npx|pnpm|yarn)\b")


class NodeToolchain(Toolchain):
    """Installs the Node.js that a project pins. If neither that nor a stand-in can be had, `node` refuses to run.

    The pin is read from the files under test, so a change that edits it is tested on the version that it leaves.
    """

    def __init__(self, sandbox: Sandbox, log: EventLog) -> None:
        super().__init__(sandbox, log)
        self._versions: dict[str | None, str] = {}  # By the layer's key.
        self._refusal = ""

    @cached_property
    def _images_version(self) -> str:
        return self._version(behind='"$DEVTEAM_LAYER"/bin')

    def layer_key(self, environment: Environment, files: Files) -> object:
        pin = _pin(environment, files)
        can_install = environment.installs and self.sandbox.name == "docker"
        if not (pin and pin.choices and can_install) or pin.allows(self._images_version):
            return None
        return pin.choices, INSTALL_SCRIPT

    def fill_layer(self, environment: Environment, files: Files, builder: LayerBuilder, layer: Layer) -> None:
        pin = _pin(environment, files)
        assert pin
        self.log.progress(f"fetching Node.js {pin.shown}")
        if version := install_from_conda(builder, "nodejs", pin.choices, f"Node.js {pin.shown}").get("nodejs"):
            finish_install(builder, "nodejs", ("node", "npm", "npx"), unneeded=("include", "share", "lib/*.a"))
            layer.packages.append(f"Node.js {version}")

    def activate(self, environment: Environment, files: Files, layer: Layer | None) -> Built:
        pin, gap, refusal = _pin(environment, files), "", ""
        if pin and not pin.allows(version := self._version_with(layer)):
            gap = f"The project needs Node.js {pin.shown}, but "
            if layer and f"Node.js {version}" in layer.packages:
                gap += f"conda-forge lacks it, so Node.js {version} runs in its place."
            else:
                gap = refusal = f"{gap}the sandbox has {version or 'none'}. {self._remedy(pin, environment)}"
        if refusal != self._refusal:
            program = text_file(f"#!/bin/sh\necho {shlex.quote(refusal)} >&2\nexit 127\n")
            self.sandbox.install("blocked", {"node": program} if refusal else {})
            self._refusal = refusal
        return Built(gaps=[gap] if gap else [])

    def _remedy(self, pin: Pin, environment: Environment) -> str:
        if not pin.spans:
            return "No version fits. Correct that, or name the folder of one project."
        if self.sandbox.name != "docker":
            return "With Docker, devteam would fetch it."
        cause = "It could not be had from conda-forge. " if environment.installs else ""
        return f"{cause}Give an --image that has it, or install it with --setup-command."

    def _version_with(self, layer: Layer | None) -> str:
        if layer and layer.key in self._versions:
            return self._versions[layer.key]
        version = self._version(behind='"$DEVTEAM_TOOLS"/blocked')
        if layer:
            self._versions[layer.key] = version
        return version

    def _version(self, behind: str) -> str:
        """The version of the first `node` that comes `behind` a folder of the path. It is empty if there is none."""
        self.sandbox.load({})
        return self.sandbox.run(f"PATH=${{PATH#*{behind}:}}; node --version", 60).stdout.strip().removeprefix("v")


def read_jest(report: str) -> Iterator[SingleResult]:
    """Reads the JSON report of Jest or Vitest."""
    for file in json.loads(report)["testResults"]:
        path, tests = file["name"], file["assertionResults"]
        if file["status"] == "failed" and all(test["status"] != "failed" for test in tests):
            yield SingleResult(path, "not_run", file.get("message") or "A hook of this file failed.")
        for test in tests:
            name = " > ".join(filter(None, [*test["ancestorTitles"], test["title"]]))
            if test["status"] in ("passed", "failed"):
                yield SingleResult(f"{path}::{name}", test["status"], "\n".join(test.get("failureMessages") or []))
            else:
                yield SingleResult(f"{path}::{name}", "skipped")


class Node(Ecosystem):
    name = "Node.js"
    languages = {"TypeScript": (".ts", ".tsx", ".mts", ".cts"), "JavaScript": (".js", ".jsx", ".mjs", ".cjs")}
    frameworks = FRAMEWORKS
    report_readers = {"jest": read_jest}
    tools = Path(__file__).with_name("inside")
    toolchain = NodeToolchain

    def detect(self, sources: Sources, environment: Environment) -> list[str]:
        inner, folders = _inner_packages(sources.files, environment.folder), []
        for folder in [environment.folder, *inner]:
            try:
                if _add_suite(sources.files, folder, inner if folder == environment.folder else [], environment):
                    folders.append(folder)
            except MALFORMED as error:
                environment.gaps.append(f"Cannot read {joined(folder, NODE_MANIFEST)}: {error}.")
        fetched = set()
        for folder in folders:
            root = workspace_root(sources.all_files, folder)
            added = sources.node_packages if folder == environment.folder else {}
            if root not in fetched and (fetch := node_fetch(sources.all_files, folder, added)):
                fetched.add(root)
                environment.fetches.append(fetch)
        return folders

    def instrument(self, suite: Suite, script: str) -> str:
        return _WATCH_NODE + script if suite.framework in (*self.frameworks, OWN_COMMAND) else script

    def app(self, language: str, files: Files, folder: str) -> App:
        named = re.findall(r"(?<![\w./-])[\w./-]+\.[cm]?js\b", text_at(files, folder, NODE_MANIFEST))
        entries = [joined("", name) for name in (*named, "main.js", "index.js") if joined(folder, name) in files]
        entries = [entry for entry in entries if not is_test_path(entry) and "config" not in entry]
        return App(language=language, interpreter="node", entry=entries[0] if entries else "index.js")


def _pin(environment: Environment, files: Files) -> Pin | None:
    """A project of another ecosystem may pin Node.js only for its tools, and that pin does not count."""
    folders = environment.projects.get(Node.name, [])
    may_be_loose_scripts = environment.suites and not environment.projects
    own_commands = [suite.command for suite in environment.suites if suite.framework == OWN_COMMAND]
    if not folders and (may_be_loose_scripts or any(map(_STARTS_NODE.search, own_commands))):
        folders = [environment.folder]
    return pin_of(files, folders)


def _inner_packages(files: Files, folder: str) -> list[str]:
    """The packages below a folder that have tests which the folder's own test script does not run."""
    inner = [place for place in outermost_with(files, [NODE_MANIFEST], folder) if script_tests(files, place)]
    manifest = text_at(files, folder, NODE_MANIFEST)
    if '"test"' not in manifest:
        return inner
    if '"workspaces"' in manifest or joined(folder, "pnpm-workspace.yaml") in files:
        return []
    return [place for place in inner if _OWN_TEST_SCRIPT.search(text_at(files, place, NODE_MANIFEST))]


def _add_suite(files: Files, folder: str, inner: list[str], environment: Environment) -> bool:
    """Returns whether the folder is a Node.js project. The tests in the `inner` folders belong to other suites."""
    manifest = manifest_at(files, folder)
    is_tested, script = has_test_script(manifest), test_script(files, folder, manifest)
    has_other_ecosystem = bool(environment.projects)
    if not is_tested and has_other_ecosystem and folder == environment.folder:
        return False  # Such a project may keep a package.json for its tools, and scripts among its tests' data.

    tests = [joined(folder, path) for path in script_tests(files, folder)]
    tests = [path for path in tests if set(upwards(path)).isdisjoint(inner)]
    if not manifest:
        tests = [path for path in tests if "node:test" in (files[path].text or "")]
        if not tests:
            return False
    runs_a_file = any(joined(folder, word) in files for step in script.steps for word in step.split())
    if not tests and is_tested and runs_a_file and not has_other_ecosystem:
        tests = [joined(folder, NODE_MANIFEST)]  # It stands for tests with no telling name, as in `node check.js`.

    shown = "; ".join(script.steps)
    environment.suites.append(
        Suite(folder, script.framework, script.command(folder), shown, tuple(tests), SCRIPT_SUFFIXES)
    )
    environment.notes += [f"`{step}` is left out of the test script, as it runs no test." for step in script.left_out]
    return True


ECOSYSTEM = Node()
