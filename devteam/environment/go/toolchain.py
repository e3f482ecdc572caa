"""Installs the Go that a project needs, with the usual parts of its standard library compiled."""

import re

from devteam.environment.compilers import (
    INSTALL_C,
    SEED_CACHE,
    CompilerToolchain,
    Wanted,
    install_c_compiler,
    run_or_raise,
)
from devteam.environment.conda import INSTALL_SCRIPT, finish_install, install_from_conda
from devteam.environment.ecosystem import Environment, Layer
from devteam.environment.go.modules import go_files, has_dependencies, module_of, wanted_go
from devteam.sandbox.protocol import Files, LayerBuilder, plain_files

# The `go` on the path. Go's cache is keyed by the content of the sources, so an old entry cannot hide an edit.
_GO = """#!/bin/sh
{seed_cache}
export GOTOOLCHAIN=local GOMODCACHE="$DEVTEAM_LAYER/go-modules" CGO_ENABLED="${{CGO_ENABLED:-{cgo}}}"
export CC="${{CC:-gcc}}" CXX="${{CXX:-g++}}"
if [ -w "$DEVTEAM_LAYER" ]; then # The layer is being made.
  export GOCACHE="$DEVTEAM_LAYER/go-cache" GOBIN="${{GOBIN:-$DEVTEAM_LAYER/bin}}"
else
  # Go would count the host's cores, which the sandbox's memory would not feed.
  export GOCACHE=/sandbox/go-cache GOPROXY=off GOFLAGS="-p=2 $GOFLAGS"
  if [ ! -d $GOCACHE ]; then
    seed_cache "$DEVTEAM_LAYER/go-cache" $GOCACHE -name '*-d'
    date +%s >$GOCACHE/trim.txt # Or Go would delete the entries for their age.
  fi
fi
exec "$DEVTEAM_LAYER/go/bin/go" "$@"
"""
# A test of our own, which has what most tests import compiled and vetted.
_WARM_UP = {
    "go.mod": "module warm\n",
    "warm_test.go": """package warm
import (
    _ "database/sql"
    _ "encoding/json"
    _ "encoding/xml"
    _ "net/http/httptest"
    _ "os/exec"
    _ "regexp"
    _ "testing"
    _ "text/template"
)
""",
}
_FINISH = """set -e
mv devteam-go/go "$DEVTEAM_LAYER/bin/go" && chmod +x "$DEVTEAM_LAYER/bin/go"
(cd devteam-go && GOWORK=off "$DEVTEAM_LAYER/bin/go" test .)
rm -rf devteam-go
"""
_USES_C = re.compile(rb'(?m)^(import)?\s*"C"')


class GoToolchain(CompilerToolchain):
    name, program, version_command = "Go", "go", "go version"

    def wanted(self, environment: Environment, files: Files) -> Wanted | None:
        return wanted_go(files, modules) if (modules := self._modules(environment, files)) else None

    def layer_key(self, environment: Environment, files: Files) -> object:
        wanted = self.to_install(environment, files)
        scripts = INSTALL_SCRIPT, INSTALL_C, SEED_CACHE, _GO, _WARM_UP, _FINISH
        return wanted and (wanted.choices, self._may_need_c(environment, files), scripts)

    def fill_layer(self, environment: Environment, files: Files, builder: LayerBuilder, layer: Layer) -> None:
        wanted = self.wanted(environment, files)
        assert wanted
        self.log.progress("fetching Go")
        if not (version := install_from_conda(builder, "go", wanted.choices, "Go").get("go")):
            return
        finish_install(builder, "go", ["gofmt"], unneeded=("go/test", "go/api", "go/doc"))
        if has_c := self._may_need_c(environment, files):
            install_c_compiler(builder)
        self.log.progress("compiling Go's standard library")
        texts = _WARM_UP | {"go": _GO.format(seed_cache=SEED_CACHE, cgo=int(has_c))}
        given = plain_files({f"devteam-go/{name}": text for name, text in texts.items()})
        run_or_raise(builder, _FINISH, given, "compile Go's standard library")
        layer.packages.append(f"Go {version}")

    def _modules(self, environment: Environment, files: Files) -> list[str]:
        found = [module_of(files, folder) for folder in environment.projects.get(self.name, [])]
        return [module for module in found if module is not None]

    def _may_need_c(self, environment: Environment, files: Files) -> bool:
        """Any dependency may use cgo, and the race detector does."""
        for module in self._modules(environment, files):
            if has_dependencies(files, module) or any(_USES_C.search(files[p].data) for p in go_files(files, module)):
                return True
        return any(re.search(r"-race|\bmake\b|\.sh\b", suite.command) for suite in environment.suites)
