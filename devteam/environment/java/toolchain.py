"""Installs a project's JDK and its Maven or Gradle, as commands that work offline and within the sandbox's limits."""

import re
import tempfile
from pathlib import Path

from devteam.core.errors import NotPrepared, Unavailable
from devteam.environment.conda import INSTALL_SCRIPT, Choice, finish_install, install_from_conda
from devteam.environment.ecosystem import Environment, Layer, Toolchain
from devteam.environment.java.builds import build_at
from devteam.environment.java.mirror import CENTRAL, Mirror, gradle_properties, maven_settings, users_mirror
from devteam.environment.java.versions import Tools, tools_for
from devteam.environment.network import TRUST_CERTIFICATES, certificates
from devteam.sandbox.protocol import Files, LayerBuilder

NAME = "Java"
_HERE = Path(__file__).parent
_LAYER_FILES = {path.name: path.read_text("utf-8") for path in sorted((_HERE / "layer").iterdir())}
_LAYER_FILES["limits.sh"] = (_HERE / "inside/java/limits.sh").read_text("utf-8")
_PROGRAMS = ("java", "javac", "jar", "javap")
_UNNEEDED = ("include", "man", "share/man", "share/doc", "share/locale", "lib/*.a", "src.zip", "lib/jvm/lib/src.zip")


class JavaToolchain(Toolchain):
    """The versions are read from the files under test, so a change that edits one is tested on what it leaves."""

    def layer_key(self, environment: Environment, files: Files) -> object:
        tools = _tools(environment, files) if environment.installs else None
        return tools and (tools, INSTALL_SCRIPT, _LAYER_FILES)

    def fill_layer(self, environment: Environment, files: Files, builder: LayerBuilder, layer: Layer) -> None:
        tools = _tools(environment, files)
        assert tools
        if self.sandbox.name != "docker":
            raise Unavailable("A Java project needs Docker, as the process sandbox has no network. Start Docker.")
        _add_settings(builder)
        shown = " and ".join([f"Java {tools.jdk}", *(" ".join(tool).strip() for tool in tools.build_tools.items())])
        self.log.progress(f"fetching {shown}")
        if not (found := install_from_conda(builder, "java/tools", tools.choices, shown)):
            raise NotPrepared(f"conda-forge has no {shown} that work together. Give an --image that has them.")
        finish_install(builder, "java/tools", _PROGRAMS, _UNNEEDED)
        layer.packages.append(f"Java {found['openjdk']}")
        if not found["openjdk"].startswith(f"{tools.jdk}."):
            layer.gaps.append(_stand_in("Java", str(tools.jdk), found["openjdk"]))
        for tool, wanted in tools.build_tools.items():
            layer.packages.append(f"{tool} {(version := found[tool.lower()])}")
            if wanted and not re.fullmatch(rf"{re.escape(wanted)}(\.0)?", version):
                layer.notes.append(_stand_in(tool, wanted, version))
        for jdk in tools.other_jdks:
            if found := install_from_conda(builder, f"java/jdk-{jdk}", [Choice((f"openjdk {jdk}.*",))], f"Java {jdk}"):
                finish_install(builder, f"java/jdk-{jdk}", (), _UNNEEDED)
                layer.packages.append(f"Java {found['openjdk']}")
            else:
                layer.gaps.append(f"The build has a toolchain of Java {jdk}, but conda-forge lacks it.")
        outcome = builder.run(TRUST_CERTIFICATES + _LAYER_FILES["install.sh"], certificates(), {})
        if outcome.exit_code:
            raise NotPrepared(f"Cannot set up {shown}:\n{outcome.ending}")


def _tools(environment: Environment, files: Files) -> Tools | None:
    builds = [build for folder in environment.projects.get(NAME, []) if (build := build_at(files, folder))]
    return tools_for(files, builds) if builds else None


def _stand_in(name: str, wanted: str, version: str) -> str:
    return f"The project needs {name} {wanted}, but conda-forge lacks it, so {name} {version} runs in its place."


def _add_settings(builder: LayerBuilder) -> None:
    mirror = users_mirror()
    texts = _LAYER_FILES | {
        "settings.xml": maven_settings(mirror),
        # For packages that an untrusted change names, whose own files could name any other host.
        "one-repository.xml": maven_settings(Mirror(mirror.url if mirror else CENTRAL)),
        "gradle.properties": gradle_properties(mirror),
    }
    with tempfile.TemporaryDirectory() as scratch:
        Path(scratch, "java").mkdir()
        for name, text in texts.items():
            Path(scratch, "java", name).write_text(text, "utf-8", newline="\n")
        builder.add(Path(scratch))
