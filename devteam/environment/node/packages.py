"""What a Node.js project's package manager needs in order to fetch, and the command that runs it without scripts."""

import json
import posixpath
import re
import shlex
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from devteam.environment.ecosystem import Fetch
from devteam.environment.manifests import NODE_MANIFEST, has_any, joined, text_at, under, upwards
from devteam.environment.network import CERTIFICATES, certificates, users_variables
from devteam.sandbox.protocol import File, Files, text_file

_LOCK_FILES = {"pnpm-lock.yaml": "pnpm", "yarn.lock": "yarn", "package-lock.json": "npm", "npm-shrinkwrap.json": "npm"}
_PNPM_WORKSPACE = "pnpm-workspace.yaml"
_DEPENDENCY_KEYS = ("dependencies", "devDependencies", "optionalDependencies")
# These would run the project's code, or fetch another package manager.
_LEFT_OUT_KEYS = ("scripts", "packageManager", "devEngines", "engines")
# The rest of an .npmrc can name a registry or a program.
_LAYOUT_SETTING = re.compile(
    r"^(legacy-peer-deps|auto-install-peers|strict-peer-dependencies|node-linker|shamefully-hoist|"
    r"(public-)?hoist-pattern(\[\])?|link-workspace-packages) *=.*\n?",
    re.MULTILINE,
)
_OFFLINE_MANAGER = Path(__file__).with_name("offline_manager.sh").read_text(encoding="utf-8")
_PNPM_BY_LOCK_VERSION = {"5": "7", "6": "8"}
_NO_SCRIPTS = {
    "npm_config_ignore_scripts": "true",
    "npm_config_allow_git": "none",  # A dependency from git is built by its own scripts.
    "npm_config_fetch_retries": "1",
    "npm_config_audit": "false",
    "npm_config_fund": "false",
    "npm_config_cache": "/tmp/devteam/npm",
    "YARN_ENABLE_SCRIPTS": "false",
    "YARN_NODE_LINKER": "node-modules",
    "YARN_ENABLE_IMMUTABLE_INSTALLS": "false",
    "HOME": "/tmp/devteam",
    "CI": "true",
}


def manifest_at(files: Files, folder: str) -> dict[str, Any]:
    """A folder's package.json, which is empty if there is none. One that is no JSON object raises."""
    return {**json.loads(text_at(files, folder, NODE_MANIFEST) or "{}")}


def dependencies_of(manifest: Mapping[str, Any]) -> dict[str, str]:
    return {name: str(wanted) for key in _DEPENDENCY_KEYS for name, wanted in (manifest.get(key) or {}).items()}


def workspace_root(files: Files, folder: str) -> str:
    """The folder in which the packages of a project are installed."""
    for place in upwards(folder):
        has_members = '"workspaces"' in text_at(files, place, NODE_MANIFEST)
        if has_members or joined(place, _PNPM_WORKSPACE) in files:
            return place
        if place == folder and has_any(files, place, _LOCK_FILES):
            break
    return folder


def node_fetch(files: Files, folder: str, added: Mapping[str, str]) -> Fetch | None:
    """None if there are no packages. `added` are further dependencies of the package in `folder`."""
    root = workspace_root(files, folder)
    lock = next((name for name in _LOCK_FILES if joined(root, name) in files), "")
    given, has_packages = dict(certificates()), bool(added) or joined(root, _PNPM_WORKSPACE) in files
    for relative in under(root, files):
        path = joined(root, relative)
        place, name = posixpath.split(path)
        if name == NODE_MANIFEST and "node_modules/" not in relative:
            try:
                manifest = manifest_at(files, place)
            except (ValueError, TypeError):
                continue  # A test's data may be broken on purpose.
            if place in (root, folder) and (dependencies_of(manifest) or manifest.get("workspaces")):
                has_packages = True
            given[path] = _for_fetching(manifest, added if place == folder else {})
        elif relative in (lock, _PNPM_WORKSPACE) or relative.endswith((".patch", ".tgz")):
            given[path] = files[path]
    manager = _manager(files, root, lock)
    if not (has_packages or (manager != "npm" and manager in str(manifest_at(files, folder).get("scripts")))):
        return None
    layout = "".join(match[0] for match in _LAYOUT_SETTING.finditer(text_at(files, root, ".npmrc")))
    given[joined(root, ".npmrc")] = text_file(layout)
    command = f"cd ./{shlex.quote(root)} && {{ {_install_command(files, root, lock)}; }}"
    if manager != "npm":
        command += f" || exit\nmanager={manager}\n{_OFFLINE_MANAGER}"
    return Fetch(joined(root, lock or NODE_MANIFEST), command, given, _fetching_variables())


def _fetching_variables() -> dict[str, str]:
    """The user's registry and proxy, and the certificates that come with those."""
    variables = _NO_SCRIPTS | users_variables("NPM_CONFIG_REGISTRY", "npm_config_registry")
    return variables | ({"NODE_EXTRA_CA_CERTS": CERTIFICATES} if certificates() else {})


def _for_fetching(manifest: dict[str, Any], added: Mapping[str, str]) -> File:
    manifest = {key: value for key, value in manifest.items() if key not in _LEFT_OUT_KEYS}
    for name, wanted in added.items():
        key = next((key for key in _DEPENDENCY_KEYS if name in (manifest.get(key) or {})), "dependencies")
        manifest[key] = {**(manifest.get(key) or {}), name: wanted}
    return text_file(json.dumps(manifest))


def _named_manager(files: Files, root: str) -> re.Match[str] | None:
    """The name and the major version in `packageManager`, or else in `devEngines`."""
    manifest = manifest_at(files, root)
    engine = (manifest.get("devEngines") or {}).get("packageManager")
    fallback = f"{engine.get('name')}@{engine.get('version')}" if isinstance(engine, dict) else ""
    return re.match(r"(pnpm|yarn)@[\^~>=]*(\d+)", str(manifest.get("packageManager", fallback)))


def _manager(files: Files, root: str, lock: str) -> str:
    if named := _named_manager(files, root):
        return named[1]
    return "pnpm" if joined(root, _PNPM_WORKSPACE) in files else _LOCK_FILES.get(lock, "npm")


def _install_command(files: Files, root: str, lock: str) -> str:
    """Each manager keeps the locked versions that still fit package.json."""
    named, manager = _named_manager(files, root), _manager(files, root, lock)
    locked = text_at(files, root, lock)
    get, program = 'npm install --global --prefix "$DEVTEAM_LAYER"', f'"$DEVTEAM_LAYER/bin/{manager}"'
    if manager == "pnpm":
        form = re.match(r"lockfileVersion: '?(\d)", locked)
        major = named[2] if named else _PNPM_BY_LOCK_VERSION.get(form[1] if form else "", "10")
        # From version 12 on it is a native program that an install script sets up. Its lock file is the same.
        version = min(int(major), 11)
        return f"{get} pnpm@{version} && {program} install --no-frozen-lockfile --ignore-scripts --ignore-pnpmfile"
    if manager == "yarn" and ("__metadata:" in locked or (named and named[2] != "1")):
        return f"{get} @yarnpkg/cli-dist@4 && {program} install --mode=skip-build"
    if manager == "yarn":
        return f"{get} yarn@1 && {program} install --ignore-scripts --ignore-engines --non-interactive"
    return "npm install --include=dev || npm install --include=dev --legacy-peer-deps"
