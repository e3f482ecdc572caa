"""Installs the Rust that a project needs, with a linker and with the project's dependencies built."""

import shlex

from devteam.environment.compilers import (
    INSTALL_C,
    SEED_CACHE,
    CompilerToolchain,
    Wanted,
    install_c_compiler,
    run_or_raise,
)
from devteam.environment.conda import INSTALL_SCRIPT, finish_install, install_from_conda
from devteam.environment.ecosystem import Built, Environment, Layer
from devteam.environment.manifests import joined
from devteam.environment.rust.crates import LOCK, Crates
from devteam.environment.rust.packages import channel_of, package_of, wanted_rust, workspace_of
from devteam.sandbox.protocol import File, Files, LayerBuilder, Sandbox, plain_files
from devteam.storage.event_log import EventLog

# The `cargo` on the path. Debugging information would overrun the sandbox's limits on files and memory.
_CARGO = """#!/bin/sh
{seed_cache}
cargo=$DEVTEAM_LAYER/rust/bin/cargo
export CARGO_PROFILE_DEV_DEBUG=false CARGO_PROFILE_TEST_DEBUG=false CARGO_INCREMENTAL=0 {variables}
if [ -w "$DEVTEAM_LAYER" ] && [ -z "$DEVTEAM_OFFLINE" ]; then # The layer is being made.
  export CARGO_INSTALL_ROOT="$DEVTEAM_LAYER"
  exec "$cargo" "$@"
fi
export CARGO_HOME="$DEVTEAM_LAYER/cargo-home" CARGO_NET_OFFLINE=true CARGO_BUILD_JOBS="${{CARGO_BUILD_JOBS:-2}}"
if manifest=$("$cargo" locate-project --workspace --message-format plain 2>/dev/null); then
  target=${{manifest%/*}}/target
  built=$DEVTEAM_LAYER/cargo-built${{target#"${{DEVTEAM_APP:-/sandbox/app}}"}}
  seed_cache "$built" "$target" -name '*.rlib' -o -name '*.rmeta'
fi
exec "$cargo" "$@"
"""
# Each doctest is a process of its own, so they can run side by side although other tests do not.
_RUSTDOC = '#!/bin/sh\nRUST_TEST_THREADS=2 exec "$DEVTEAM_LAYER/rust/bin/rustdoc" "$@"\n'
_FINISH = """set -e
chmod +x devteam-rust/* && mv devteam-rust/* "$DEVTEAM_LAYER/bin" && rmdir devteam-rust
mkdir "$DEVTEAM_LAYER/cargo-home"
"""
_PROGRAMS = ("rustc", "rustfmt", "cargo-fmt", "cargo-clippy", "clippy-driver")
# Documentation, and conda-forge's own C compiler.
_UNNEEDED = (
    "share",
    "*-conda-*",
    "bin/*-conda*",
    "lib/gcc",
    "libexec/gcc",
    "lib/lib*san.*",
    "lib/rustlib/*/lib/libLLVM*",
)
_LINK_LLVM = 'cd "$DEVTEAM_LAYER"/rust/lib/rustlib/*/lib && for f in ../../../libLLVM*; do ln -s "$f" .; done; :'


class RustToolchain(CompilerToolchain):
    name, program, version_command = "Rust", "cargo", "rustc --version"

    def __init__(self, sandbox: Sandbox, log: EventLog) -> None:
        super().__init__(sandbox, log)
        self._locks: dict[tuple[str | None, str], str] = {}  # Those that fetching made, by the layer's key and path.

    def wanted(self, environment: Environment, files: Files) -> Wanted | None:
        return wanted_rust(files, folders) if (folders := environment.projects.get(self.name)) else None

    def layer_key(self, environment: Environment, files: Files) -> object:
        if not (wanted := self.to_install(environment, files)):
            return None
        scripts = INSTALL_SCRIPT, INSTALL_C, _RUSTDOC, _FINISH, _UNNEEDED, self._cargo(environment, files)
        return wanted.choices, Crates(files, self._roots(environment, files)).key, scripts

    def fill_layer(self, environment: Environment, files: Files, builder: LayerBuilder, layer: Layer) -> None:
        wanted = self.wanted(environment, files)
        assert wanted
        self.log.progress("fetching Rust")
        if not (version := install_from_conda(builder, "rust", wanted.choices, "Rust").get("rust")):
            return
        finish_install(builder, "rust", _PROGRAMS, _UNNEEDED)
        scripts = plain_files({"devteam-rust/cargo": self._cargo(environment, files), "devteam-rust/rustdoc": _RUSTDOC})
        run_or_raise(builder, _FINISH + _LINK_LLVM, scripts, "store Rust in the environment")
        install_c_compiler(builder)
        layer.packages.append(f"Rust {version}")
        crates = Crates(files, self._roots(environment, files))
        if crates.key:
            self.log.progress("fetching the crates")
            fetched = crates.fetch(builder)
            layer.packages += fetched.crates
            if fetched.left_out:
                layer.gaps.append(
                    f"Not all crates could be fetched. Empty ones stand in for {', '.join(fetched.left_out)}, "
                    "which the default features and the tests do not use."
                )
            self.log.progress("building the crates")
            crates.build(builder)

    def activate(self, environment: Environment, files: Files, layer: Layer | None) -> Built:
        built = super().activate(environment, files, layer)
        for path in [joined(root, LOCK) for root in self._roots(environment, files)]:
            if layer and layer.key and path not in files:
                if (layer.key, path) not in self._locks:
                    self.sandbox.load({})
                    command = f'cat "$DEVTEAM_LAYER"/cargo-home/locks/{shlex.quote(path)}'
                    self._locks[layer.key, path] = self.sandbox.run(command, 60).stdout
                if text := self._locks[layer.key, path]:
                    built.generated[path] = File(text.encode())
        return built

    def _roots(self, environment: Environment, files: Files) -> list[str]:
        packages = [package_of(files, folder) for folder in environment.projects.get(self.name, [])]
        return sorted({workspace_of(files, package) for package in packages if package is not None})

    def _cargo(self, environment: Environment, files: Files) -> str:
        """conda-forge has no nightly Rust. A stable one stands in, with the unstable features allowed."""
        channels = [channel_of(files, folder)[0] for folder in environment.projects[self.name]]
        variables = "RUSTC_BOOTSTRAP=1" if any(channel.startswith("nightly") for channel in channels) else ""
        return _CARGO.format(seed_cache=SEED_CACHE, variables=variables)
