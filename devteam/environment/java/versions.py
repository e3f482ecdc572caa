"""Which JDK, Maven and Gradle a project's files ask for, and what may stand in for a version that cannot be had."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from devteam.environment.conda import Choice
from devteam.environment.java.builds import GRADLE, MAVEN, Build, ci_text, gradle_text
from devteam.environment.java.poms import POM, pom_at, reactor
from devteam.environment.manifests import joined, text_at, upwards
from devteam.sandbox.protocol import Files

_LONG_TERM_JDKS = (8, 11, 17, 21, 25)
_OLDEST_DEFAULT = 11  # It compiles for Java 6 and later, and many plugins no longer run on Java 8.
_USUAL_JDK = 17
# The first Gradle that runs on each long-term JDK, and the first that no longer runs on Java 8 or 11.
_FIRST_GRADLE = {8: (0,), 11: (5,), 17: (7, 3), 21: (8, 5), 25: (9, 1)}
_GRADLE_NEEDS_17 = (9,)
_USUAL_VERSIONS = {MAVEN: "3", GRADLE: "8"}
_PIN_FILES = {
    ".sdkmanrc": r"^[ \t]*{}[ \t]*=[ \t]*([^#\s]+)",
    ".tool-versions": r"^{}[ \t]+([^#\s]+)",
    "mise.toml": r"""^{} *= *["']([^"']+)""",
    ".mise.toml": r"""^{} *= *["']([^"']+)""",
}
_WRAPPERS = {MAVEN: ".mvn/wrapper/maven-wrapper.properties", GRADLE: "gradle/wrapper/gradle-wrapper.properties"}
_WRAPPED_VERSION = re.compile(r"^[ \t]*distributionUrl.*(?:maven|gradle)-(\d+(?:\.\d+)+)", re.MULTILINE)
_MAVEN_LEVELS = ("release", "source", "target", "testRelease", "testSource")
_GRADLE_TOOLCHAIN = re.compile(r"""(?:JavaLanguageVersion\.of|jvmToolchain) ?\( *["']?([\w.]+)""")
_GRADLE_LEVEL = re.compile(r"(?:(?:source|target)Compatibility|\brelease)(?:\.set)?[ =(]+\D{0,25}?(\d[\d._]*)")
_CI_JDKS = re.compile(r"(?m)^[ -]*(?:java|jdk)(?:[-_]versions?)?:(.*(?:\n *(?:- *)?\W?(?:openjdk)?\d[\w.-]*\W?$)*)")


@dataclass(frozen=True)
class Tools:
    """`build_tools` has each tool's version, which is empty if none is pinned."""

    jdk: int  # The one that runs the build.
    build_tools: dict[str, str]
    other_jdks: tuple[int, ...] = ()  # Gradle's toolchains.

    @property
    def choices(self) -> list[Choice]:
        """What to ask conda-forge for, in order of preference. A later JDK is the last resort."""
        ladders = [_ladder(tool, version) for tool, version in self.build_tools.items()]
        choices = []
        for jdk in [self.jdk, *[later for later in _LONG_TERM_JDKS if later > self.jdk][:1]]:
            for steps in zip(*ladders, strict=True):
                choices.append(Choice((f"openjdk {jdk}.*", *steps)))
        return list(dict.fromkeys(choices))


def tools_for(files: Files, builds: Sequence[Build]) -> Tools:
    """Builds in one sandbox share one JDK, the newest that any needs."""
    versions = {build.tool: _tool_version(files, build) for build in builds}
    toolchains = {jdk for build in builds if build.tool == GRADLE for jdk in _toolchains(files, build)}
    jdk = max(_jdk(files, build, versions[build.tool]) for build in builds)
    return Tools(jdk, versions, tuple(sorted(toolchains - {jdk})))


def _ladder(tool: str, version: str) -> list[str]:
    """The release itself, then the same minor version, the same major version, and the nearest other major one."""
    name, usual = tool.lower(), _USUAL_VERSIONS[tool]
    major, minor, *_ = [*(version or usual).split("."), "*"]
    other = f"<={int(major) + 1}.999" if int(major) < int(usual) else f"<{major}"
    steps = [f"=={version}", f"{major}.{minor}.*"] if version else [f"{major}.*"] * 2
    return [f"{name} {step}" for step in (*steps, f"{major}.*", other)]


def _tool_version(files: Files, build: Build) -> str:
    if wrapped := _WRAPPED_VERSION.search(text_at(files, build.root, _WRAPPERS[build.tool])):
        return wrapped[1]
    pinned = re.match(r"\d+(\.\d+)+", _pinned(files, build.folder, build.tool.lower()))
    return pinned[0] if pinned else ""


def _jdk(files: Files, build: Build, tool_version: str) -> int:
    """A pin, or else the oldest fitting JDK of the project's CI, so that no newer API passes by mistake."""
    if pinned := _majors([_pinned(files, build.folder, "java")]):
        return pinned[0]
    toolchains, oldest, newest = [], _LONG_TERM_JDKS[0], 999
    if build.tool == GRADLE:
        toolchains = _toolchains(files, build)
        levels = toolchains or _majors(_GRADLE_LEVEL.findall(gradle_text(files, build.root)))
        gradle = tuple(map(int, (tool_version or f"{_USUAL_VERSIONS[GRADLE]}.99").split(".")))
        oldest = 17 if gradle >= _GRADLE_NEEDS_17 else oldest
        newest = max(jdk for jdk, first in _FIRST_GRADLE.items() if gradle >= first)
    else:
        levels = _maven_levels(files, build)
    level = max(levels, default=0)
    # With a toolchain, Gradle itself may run on an older JDK than the code does.
    oldest = max(oldest, min(level, newest) if toolchains else level)
    if fitting := [jdk for jdk in _ci_jdks(files) if oldest <= jdk <= newest]:
        return min(fitting)
    usual = _USUAL_JDK if not level else _OLDEST_DEFAULT if level > 5 else oldest
    wanted = max(oldest, min(usual, newest))
    return next((jdk for jdk in _LONG_TERM_JDKS if wanted <= jdk <= newest), wanted)


def _pinned(files: Files, folder: str, tool: str) -> str:
    patterns = ({".java-version": r"^[ \t]*([^#\s]+)"} if tool == "java" else {}) | _PIN_FILES
    for place in upwards(folder):
        for name, pattern in patterns.items():
            if found := re.search(pattern.format(tool), text_at(files, place, name), re.MULTILINE):
                return found[1]
    return ""


def _maven_levels(files: Files, build: Build) -> list[int]:
    """The language levels, outside profiles: a profile that asks for more is usually meant for a newer JDK only."""
    texts = []
    for path in reactor(files, joined(build.root, POM), with_profiles=False):
        pom = pom_at(files, path)
        names = [f"maven.compiler.{name}" for name in _MAVEN_LEVELS] + ["java.version"]
        texts += [pom.value(entry) for entry in pom.find("properties/*") if entry.tag in names]
        for plugin in pom.find("build//plugin[artifactId='maven-compiler-plugin']"):
            texts += [pom.value(entry) for entry in plugin.iter() if entry.tag in _MAVEN_LEVELS]
        texts += [pom.value(rule, "version") for rule in pom.find("build//requireJavaVersion")]
    return _majors(texts)


def _toolchains(files: Files, build: Build) -> list[int]:
    """A toolchain's version may be given by a variable, a property or an entry of the version catalog."""
    text, versions = gradle_text(files, build.root), []
    for argument in _GRADLE_TOOLCHAIN.findall(text):
        name = re.sub(r"^(libs\.versions|project|rootProject|ext)\.|\.(get|to[A-Z]).*", "", argument)
        assigned = re.search(rf"""\b{re.escape(name)} *= *["']?(\d[\d.]*)""", text)
        versions.append(argument if argument[0].isdigit() else assigned[1] if assigned else "")
    return _majors(versions)


def _ci_jdks(files: Files) -> list[int]:
    found = []
    for value in _CI_JDKS.findall(re.sub(r"(?m) +#.*|\$\{\{.*?\}\}", "", ci_text(files))):
        jdks = _majors(re.findall(r"\d[\d.]*", value))
        found += jdks[-1:] if value.strip().startswith("|") else jdks  # Of several in one step, the last is used.
    return [jdk for jdk in found if jdk in _LONG_TERM_JDKS]


def _majors(texts: Iterable[str]) -> list[int]:
    """Reads `1.8`, `17.0.2-tem`, `temurin64-21` and `[11,)`."""
    found = (re.search(r"(?:1[._])?(\d+)", re.sub(r"^[a-z][\w-]*?-(?=\d)|\$\{.*", "", text)) for text in texts)
    return [int(number[1]) for number in found if number and 4 < int(number[1]) < 100]
