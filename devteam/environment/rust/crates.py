"""Fetches a project's crates into the layer without building them, and then builds them without a network."""

import copy
import json
import os
import re
import shlex
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from devteam.core.errors import NotPrepared
from devteam.environment.compilers import run_or_raise
from devteam.environment.manifests import joined, text_at, under, upwards
from devteam.environment.network import TRUST_CERTIFICATES, certificates, users_variables
from devteam.environment.rust.packages import MANIFEST, entry_of, members_of, packages_in, table_at
from devteam.sandbox.protocol import File, Files, LayerBuilder, Outcome, digest_of, inside, plain_files

LOCK = "Cargo.lock"
_CONFIGS = (".cargo/config.toml", ".cargo/config")
_KINDS = ("dependencies", "dev-dependencies", "build-dependencies")
_EMPTY_PROGRAM = File(b"fn main() {}\n")
# Cargo gets none of the project's configuration, which can name programs to run. `cargo vendor` builds nothing,
# and leaves no trace of the user's registry, whose address may hold a password.
_FETCH = """export PATH="$DEVTEAM_LAYER/rust/bin:$PATH" CARGO_HOME=/tmp/devteam/cargo CARGO_HTTP_CAINFO="$SSL_CERT_FILE"
home=$DEVTEAM_LAYER/cargo-home
mkdir -p "$CARGO_HOME" && printf %s "$DEVTEAM_CARGO_CONFIG" >"$CARGO_HOME/config.toml"
mv devteam-rust /tmp/devteam/project && cd /tmp/devteam/project || exit
cargo vendor --respect-source-config --versioned-dirs {manifests} "$home/crates" >/tmp/devteam/printed
status=$?
{{ printf '[source.crates-io]\\nreplace-with = "vendored-sources"\\n[source.vendored-sources]\\ndirectory = "%s"\\n' \\
    "$home/crates"
  awk '/^\\[/ {{ is_kept = !/^\\[source\\.(crates-io|vendored-sources)\\]/ }} is_kept' /tmp/devteam/printed
}} >"$home/config.toml"
{keep_locks}
cd /sandbox/app && rm -rf /tmp/devteam .devteam-certificates
mkdir -p "$home/crates"
chmod -R a+rX "$home"
ls "$home/crates"
exit $status
"""
# The project's own packages are empty here, and are taken out of the result, so that no edit can meet an old build.
_BUILD = """export PATH="$DEVTEAM_LAYER/bin:$PATH" DEVTEAM_OFFLINE=1
built=$DEVTEAM_LAYER/cargo-built
mkdir -p "$built"
own='import json, sys; print(*(p["name"] for p in json.load(sys.stdin)["packages"] if not p["source"]))'
for root in {roots}; do (
  cd "./$root" && names=$(cargo metadata --format-version 1 | python3 -c "$own") || exit
  cargo test --workspace --no-run
  cargo check --workspace --tests # For Clippy.
  for name in $names; do cargo clean -p "$name" || exit; done
  mkdir -p "$built/$root" && mv target "$built/$root/"
) done
chmod -R a+rX "$built"
"""


@dataclass
class Fetched:
    crates: list[str] = field(default_factory=list)  # Each as NAME-VERSION.
    left_out: list[str] = field(default_factory=list)  # The dependencies for which an empty crate stands in.


class Crates:
    """The dependencies of the workspaces in `roots`."""

    def __init__(self, files: Files, roots: Sequence[str]) -> None:
        self._files, self._roots = files, roots
        self._members = [member for root in roots for member in members_of(files, root)]
        self._tables = {package: table_at(files, package) for package in packages_in(files, "")}
        self._vendored = {root: self._vendored_files(root) for root in roots}
        self._to_fetch = [root for root in roots if not self._vendored[root]]

    @property
    def key(self) -> str | None:
        """None if there are no dependencies. Cargo does not notice an edit to a vendored crate, so those count too."""
        tables = [self._tables[package] for package in self._reached()]
        are_readable = all(tables)  # Cargo reads a newer TOML than Python does.
        tables += [table.get("workspace") or {} for table in tables]
        specs = [spec for table in tables for _, group in _dependency_tables(table) for spec in group.values()]
        if are_readable and all(entry_of(spec, "path") or entry_of(spec, "workspace") for spec in specs):
            return None
        return digest_of(self._manifests() | self._settings(), self._roots, _FETCH, _BUILD)

    def fetch(self, builder: LayerBuilder) -> Fetched:
        """If that fails, it is tried once more without the dependencies that `cargo test` does not use."""
        if not self._to_fetch:
            return Fetched()
        given = self._manifests()
        unused: dict[str, list[Any]] = {}
        outcome = first = self._vendor(builder, given, keeps_locks=True)
        if outcome.exit_code:
            for member in self._members:
                table, dropped = self._without_unused(member)
                if dropped:
                    given[joined(member, MANIFEST)] = File(_toml(table).encode())
                    unused |= dropped
            outcome = self._vendor(builder, given, keeps_locks=False) if unused else first
        if outcome.exit_code:
            sources = ", ".join(joined(root, MANIFEST) for root in self._to_fetch)
            raise NotPrepared(
                f"Cannot fetch the crates of {sources}:\n{outcome.stderr.strip()[-900:]}\nCheck the network, and the "
                "source replacement in your Cargo configuration. Or vendor them, or give an --image that has them."
            )
        if unused:
            script = 'cp -r devteam-rust/. "$DEVTEAM_LAYER/cargo-home/crates" && rm -rf devteam-rust'
            run_or_raise(builder, script, inside("devteam-rust", self._empty_crates(unused)), "store the crates")
        return Fetched(outcome.stdout.split(), sorted(unused))

    def build(self, builder: LayerBuilder) -> None:
        """This only saves time, so it may fail: the tests then build what is missing, and show the error."""
        given = self._empty_sources() | self._manifests() | self._settings()
        builder.run_offline(_BUILD.format(roots=shlex.join(self._roots)), given, "cargo-built")

    def _vendor(self, builder: LayerBuilder, manifests: Files, keeps_locks: bool) -> Outcome:
        first, *others = (shlex.quote(f"./{joined(root, MANIFEST)}") for root in self._to_fetch)
        # A crate from git can be used offline only with a lock file.
        made = [path for root in self._to_fetch if (path := joined(root, LOCK)) not in self._files and keeps_locks]
        keep_locks = f'mkdir -p "$home/locks" && cp --parents -- {shlex.join(made)} "$home/locks" 2>/dev/null'
        script = _FETCH.format(
            manifests=" --sync ".join([f"--manifest-path {first}", *others]), keep_locks=keep_locks if made else ""
        )
        given = inside("devteam-rust", self._empty_sources() | dict(manifests)) | dict(certificates())
        variables = users_variables() | {"DEVTEAM_CARGO_CONFIG": users_sources(), "CARGO_NET_RETRY": "1"}
        return builder.run(TRUST_CERTIFICATES + script, given, variables)

    def _reached(self) -> list[str]:
        """The members, the packages that their manifests name by path, and the workspaces around those."""
        found = list(dict.fromkeys(self._members))
        for package in found:
            named = re.findall(r"""\bpath\s*=\s*["']([^"'\n]*)""", text_at(self._files, package, MANIFEST))
            near = [joined(package, path) for path in named] + upwards(package)
            found += [place for place in dict.fromkeys(near) if place in self._tables and place not in found]
        return found

    def _manifests(self) -> dict[str, File]:
        paths = [joined(package, MANIFEST) for package in self._reached()] + [joined(r, LOCK) for r in self._roots]
        return {path: self._files[path] for path in paths if path in self._files}

    def _settings(self) -> dict[str, File]:
        """The project's Cargo configuration, and its vendored crates."""
        paths = [joined(place, name) for root in self._roots for place in upwards(root) for name in _CONFIGS]
        paths += [path for vendored in self._vendored.values() for path in vendored]
        return {path: self._files[path] for path in paths if path in self._files}

    def _vendored_files(self, root: str) -> list[str]:
        for place, name in ((place, name) for place in upwards(root) for name in _CONFIGS):
            sources = table_at(self._files, place, name).get("source")
            replacement = str(entry_of(sources, "crates-io", "replace-with"))
            if folder := entry_of(sources, replacement, "directory") or entry_of(
                sources, replacement, "local-registry"
            ):
                folder = joined(place, str(folder))
                return [joined(folder, path) for path in under(folder, self._files)]
        return []

    def _empty_sources(self) -> dict[str, File]:
        """Cargo reads no manifest whose targets have no files."""
        paths = [joined(package, path) for package in self._reached() for path in under(package, self._files)]
        return {path: _EMPTY_PROGRAM for path in paths if path.endswith(".rs")}

    def _without_unused(self, member: str) -> tuple[dict[str, Any], dict[str, list[Any]]]:
        """A manifest without the optional and development dependencies that neither its features nor its tests use.

        The second value has the entries that were dropped, by the crate's name.
        """
        table, dropped = copy.deepcopy(self._tables[member]), {}
        paths = [p for p in under(member, self._files) if p.endswith((".rs", ".md")) and not p.startswith("bench")]
        code = "\n".join(text_at(self._files, member, path) for path in paths)
        features, enabled = table.get("features") or {}, ["default"]
        for other in self._members:  # Another member may turn features on.
            for _, group in _dependency_tables(self._tables[other]):
                enabled += entry_of(group, str(entry_of(table, "package", "name")), "features") or []
        for feature in enabled:
            named = [re.sub(r"^dep:|/.*", "", entry) for entry in features.get(feature, []) if "?/" not in entry]
            enabled += [name for name in named if name not in enabled]
        for kind, group in _dependency_tables(table):
            for name, spec in list(group.items()):
                is_idle = entry_of(spec, "optional") and name not in enabled
                is_unnamed = kind == "dev-dependencies" and not re.search(
                    rf"\b{name.replace('-', '_')}(::|;| as)", code
                )
                is_plain = isinstance(spec, str) or {"path", "git", "registry", "workspace"}.isdisjoint(spec)
                if (is_idle or is_unnamed) and is_plain:
                    asked = re.findall(rf'"{re.escape(name)}\??/([^"]+)"', json.dumps(features))
                    version = entry_of(spec, "version") or (spec if isinstance(spec, str) else "0")
                    dropped[entry_of(spec, "package") or name] = [version, asked + (entry_of(spec, "features") or [])]
                    del group[name]
                    features = _without_dependency(features, name)
        return table | ({"features": features} if features else {}), dropped

    def _empty_crates(self, unused: dict[str, list[Any]]) -> dict[str, File]:
        locked = [entry for root in self._roots for entry in table_at(self._files, root, LOCK).get("package", [])]
        texts: dict[str, str] = {}
        for name, (requirement, features) in unused.items():
            least = ".".join([*re.findall(r"\d+", requirement.partition(",")[0])[:3], "0", "0", "0"][:3])
            for entry in [entry for entry in locked if entry["name"] == name] or [{"version": least}]:
                package = {"name": name, "version": entry["version"]}
                folder = f"empty-{len(texts)}"
                texts[f"{folder}/{MANIFEST}"] = _toml({"package": package, "features": {key: [] for key in features}})
                texts[f"{folder}/src/lib.rs"] = ""
                texts[f"{folder}/.cargo-checksum.json"] = json.dumps({"files": {}, "package": entry.get("checksum")})
        return plain_files(texts)


def users_sources() -> str:
    """The source replacements and registries of the user's own Cargo configuration, without tokens or programs."""
    home = Path(os.getenv("CARGO_HOME") or Path.home() / ".cargo")
    paths = [path for name in ("config", "config.toml") if (path := home / name).is_file()]
    config = table_at({"config": File(paths[0].read_bytes())}, "", "config") if paths else {}
    registries = {name: entry_of(entry, "index") for name, entry in (config.get("registries") or {}).items()}
    indexes = {name: {"index": index} for name, index in registries.items() if index}
    return _toml({"source": config.get("source") or {}, "registries": indexes})


def _dependency_tables(table: dict[str, Any]) -> Iterator[tuple[str, dict[str, Any]]]:
    targets = table.get("target")
    for part in [table, *(targets.values() if isinstance(targets, dict) else ())]:
        for kind in _KINDS:
            if isinstance(group := entry_of(part, kind) or entry_of(part, kind.replace("-", "_")), dict):
                yield kind, group


def _without_dependency(features: dict[str, list[str]], name: str) -> dict[str, list[str]]:
    """An optional dependency is also a feature of its name, which others may list."""
    names_it = re.compile(rf"dep:{re.escape(name)}|{re.escape(name)}\??/.*")
    return {name: []} | {key: [e for e in entries if not names_it.fullmatch(e)] for key, entries in features.items()}


def _toml(table: dict[str, Any]) -> str:
    return "".join(f"{_inline(key)} = {_inline(value)}\n" for key, value in table.items())


def _inline(value: object) -> str:
    if isinstance(value, dict):
        return "{" + ", ".join(f"{_inline(key)} = {_inline(entry)}" for key, entry in value.items()) + "}"
    if isinstance(value, list):
        return "[" + ", ".join(map(_inline, value)) + "]"
    return json.dumps(value, ensure_ascii=False, default=str)
