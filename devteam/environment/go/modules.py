"""Reads go.mod and go.work: where the modules are, which Go they need, and what must be fetched for them."""

import os
import posixpath
import re
import shlex
from collections.abc import Sequence
from pathlib import Path

import platformdirs

from devteam.environment.compilers import Wanted, dotted, numbers_in
from devteam.environment.conda import Choice
from devteam.environment.ecosystem import Fetch
from devteam.environment.manifests import joined, text_at, under, upwards
from devteam.environment.network import TRUST_CERTIFICATES, certificates, users_variables
from devteam.sandbox.protocol import Files

MODULE, WORKSPACE = "go.mod", "go.work"
_MANIFESTS = (MODULE, "go.sum", WORKSPACE, "go.work.sum")
_USERS_SETTINGS = ("GOPROXY", "GONOPROXY", "GOSUMDB", "GONOSUMDB", "GOPRIVATE", "GOINSECURE")
_FIRST_BINDING = (1, 21)  # Before this version, a `go` line did not say which release a module needs.
_IMPORT = re.compile(r'^(?:import)?[ \t]*(?:[\w.]+ +)?"([a-z\d][\w-]*\.[\w./~-]+)"', re.MULTILINE)
_MOST_IMPORTS = 1000
# Compiling the imported packages runs none of their code, and only saves time later, so it may fail. The compilers get
# none of the user's variables.
_FETCH = """[ -x "$DEVTEAM_LAYER/bin/go" ] || exit 0
export PATH="$DEVTEAM_LAYER/bin:$PATH"
rm -f .devteam-certificates
cd ./{folder} && {download} || exit
usable='{{{{if not (or .Error .DepsErrors)}}}}{{{{.ImportPath}}}}{{{{end}}}}'
exec env -i PATH="$PATH" HOME="$HOME" DEVTEAM_LAYER="$DEVTEAM_LAYER" GOWORK="$GOWORK" GOPROXY=off \\
  sh -c 'go build $(go list -e -f "$0" "$@") || :' "$usable" $DEVTEAM_IMPORTS
"""


def module_of(files: Files, folder: str) -> str | None:
    """The folder of the module that a folder is part of."""
    return next((place for place in upwards(folder) if joined(place, MODULE) in files), None)


def workspace_of(files: Files, module: str) -> str | None:
    """The folder of the go.work that Go would find from a module, whether or not that uses the module."""
    return next((place for place in upwards(module) if joined(place, WORKSPACE) in files), None)


def is_left_out_of_workspace(files: Files, module: str) -> bool:
    """Go refuses to build such a module, unless it is told to ignore the workspace."""
    root = workspace_of(files, module)
    return root is not None and module not in [
        joined(root, path) for path in _directives(files, root, WORKSPACE, "use")
    ]


def go_files(files: Files, folder: str) -> list[str]:
    """The files that `./...` covers: none of another module, of test data or of vendored packages."""
    module, found = module_of(files, folder), []
    for path in under(folder, files):
        *folders, _ = parts = path.split("/")
        is_ignored = {"testdata", "vendor"}.intersection(folders) or any(part[0] in "._" for part in parts)
        if path.endswith(".go") and not is_ignored and module_of(files, joined(folder, "/".join(folders))) == module:
            found.append(joined(folder, path))
    return found


def has_dependencies(files: Files, module: str) -> bool:
    return bool(_directives(files, module, MODULE, "require"))


def wanted_go(files: Files, modules: Sequence[str]) -> Wanted:
    """The modules share one Go: the newest patch release of the highest version that any of them names."""
    manifests = [(module, MODULE) for module in modules]
    manifests += [(root, WORKSPACE) for module in modules if (root := workspace_of(files, module)) is not None]
    lines = [
        (numbers_in(value), keyword, f"{value.removeprefix('go')} ({joined(folder, name)})")
        for folder, name in manifests
        for keyword in ("go", "toolchain")
        for value in _directives(files, folder, name, keyword)
    ]
    least = max((version for version, keyword, _ in lines if keyword == "go"), default=())
    named, _, shown = max(lines, default=((), "", ""))
    choices = [Choice(("go-nocgo",))]
    if named >= _FIRST_BINDING:
        floor = dotted(max(least, _FIRST_BINDING))
        series = [Choice((f"go-nocgo {dotted(named[:2])}.*,>={floor}",))]
        choices = [*series, Choice((f"go-nocgo >={dotted(named)}",), "lowest-direct"), Choice((f"go-nocgo >={floor}",))]
    return Wanted(shown, least, choices, lambda version: numbers_in(version) >= named, {})


def go_fetch(files: Files, module: str) -> Fetch | None:
    """None if there are no dependencies. Vendored ones are only compiled."""
    if not has_dependencies(files, module):
        return None
    is_alone = is_left_out_of_workspace(files, module) or workspace_of(files, module) is None
    root = module if is_alone else workspace_of(files, module) or ""
    # A `replace` line can lead to any module of the repository.
    given = {path: files[path] for path in files if posixpath.basename(path) in _MANIFESTS}
    download = "go mod download"
    if joined(vendor := joined(root, "vendor"), "modules.txt") in files:
        given |= {joined(vendor, path): files[joined(vendor, path)] for path in under(vendor, files)}
        download = ":"
    imports = {name for path in go_files(files, module) for name in _IMPORT.findall(text_at(files, "", path))}
    # As a variable, the imports are no part of the layer's key: a new one does not make the layer anew.
    variables = _users_settings() | {"DEVTEAM_IMPORTS": " ".join(sorted(imports)[:_MOST_IMPORTS])}
    command = TRUST_CERTIFICATES + "export GOWORK=off\n" * is_alone
    command += _FETCH.format(folder=shlex.quote(module), download=download)
    return Fetch(joined(module, MODULE), command, given | dict(certificates()), variables)


def _users_settings() -> dict[str, str]:
    """Where the user's own Go fetches from, by its variables or else by what `go env -w` has stored."""
    path = Path(os.getenv("GOENV") or platformdirs.user_config_path("go", appauthor=False, roaming=True) / "env")
    lines = path.read_text("utf-8", "replace").splitlines() if path.is_file() else []
    stored = {name: value for name, _, value in (line.partition("=") for line in lines) if name in _USERS_SETTINGS}
    return stored | users_variables(*_USERS_SETTINGS)


def _directives(files: Files, folder: str, name: str, keyword: str) -> list[str]:
    """The first word of each directive with this keyword, on a line of its own or in a block."""
    text = re.sub(r"//.*", "", text_at(files, folder, name))
    found = re.findall(rf"(?m)^[ \t]*{keyword}(?:[ \t]*\(([^)]*)\)|[ \t]+(.+))", text)
    lines = "\n".join(map("".join, found))
    return ["".join(word) for word in re.findall(r'(?m)^[ \t]*(?:"([^"\n]*)"|(\S+))', lines)]
