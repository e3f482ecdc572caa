"""Finds the Maven and Gradle builds of a repository, their tests, and the files that define them."""

import posixpath
import re
from dataclasses import dataclass

from devteam.environment.java.poms import POM, reactor
from devteam.environment.manifests import has_any, joined, outermost_with, text_at, under, upwards
from devteam.sandbox.protocol import File, Files
from devteam.workspace.paths import is_named_in, is_test_path

MAVEN, GRADLE = "Maven", "Gradle"
JVM_SUFFIXES = (".java", ".kt", ".groovy", ".scala")
_SETTINGS = ("settings.gradle", "settings.gradle.kts")
GRADLE_FILES = ("build.gradle", "build.gradle.kts", *_SETTINGS)
_GRADLE_INPUT = re.compile(r".*\.(gradle|gradle\.kts|versions\.toml|lockfile)|(.*/)?(gradle\.properties|versions\.\w+)")
_CI_FILE = re.compile(r"\.github/workflows/[^/]+\.ya?ml|\.gitlab-ci\.yml|\.travis\.yml")
_TEST_MARKER = re.compile(
    rb"@(\w+\.)*(Test|ParameterizedTest|RepeatedTest|TestFactory|Property|RunWith)\b"
    rb"|extends \w*(Test|TestCase|Specification)\b"
)


@dataclass(frozen=True)
class Build:
    """The project in `folder`. It is a module if the build starts in a `root` above it."""

    tool: str
    root: str
    folder: str


def builds_in(files: Files, folder: str) -> list[Build]:
    """The build of a folder, or else those below it that have tests."""
    if build := build_at(files, folder):
        return [build]
    inner = [build_at(files, place) for place in outermost_with(files, (POM, *GRADLE_FILES), folder)]
    return [build for build in inner if build and tests_in(files, build.folder)]


def build_at(files: Files, folder: str) -> Build | None:
    """Of two builds, Maven's is taken, unless the project's CI runs only Gradle."""
    has_gradle = has_any(files, folder, GRADLE_FILES)
    if (pom := joined(folder, POM)) in files:
        ci = ci_text(files)
        if not (has_gradle and re.search(r"\bgradlew? ", ci) and not re.search(r"\bmvnw? ", ci)):
            roots = [place for place in upwards(folder) if pom in reactor(files, joined(place, POM))]
            return Build(MAVEN, roots[-1], folder)
    if not has_gradle:
        return None
    root = next((place for place in upwards(folder) if has_any(files, place, _SETTINGS)), folder)
    # An Android build needs Google's SDK, which conda-forge lacks.
    is_android = re.search(r"com\.android\.(application|library|tools\.build)", gradle_text(files, root))
    return None if is_android else Build(GRADLE, root, folder)


def tests_in(files: Files, folder: str) -> list[str]:
    found = []
    for relative in under(folder, files):
        path = joined(folder, relative)
        source_set = re.search(r"(?:^|/)src/([^/]+)/(resources/)?", relative)
        is_among_tests = is_test_path(relative) or (source_set and "test" in source_set[1].lower())
        is_other = source_set and (source_set[1] in ("main", "it") or source_set[2])
        if path.endswith(JVM_SUFFIXES) and is_among_tests and not is_other and _TEST_MARKER.search(files[path].data):
            found.append(path)
    return found


def module_folders(files: Files, build: Build) -> list[str]:
    """The folders of a Maven build's modules that lie in the project's folder."""
    folders = map(posixpath.dirname, reactor(files, joined(build.root, POM)))
    return [folder for folder in folders if build.folder in upwards(folder)]


def ci_text(files: Files) -> str:
    return "\n".join(text_at(files, "", path) for path in sorted(files) if _CI_FILE.fullmatch(path))


def gradle_text(files: Files, root: str) -> str:
    """All scripts, properties and version catalogs of a Gradle build, without the lines that are comments."""
    paths = [path for path in sorted(under(root, files)) if _GRADLE_INPUT.fullmatch(path) and not _is_source(path)]
    return re.sub(r"(?m)^[ \t]*(//|#|/?\*).*", "", "\n".join(text_at(files, root, path) for path in paths))


def build_files(files: Files, build: Build) -> dict[str, File]:
    """What the tool needs in order to resolve dependencies: its own files, and others that those name.

    The project's sources and tests are never among them. The sources of Gradle plugins in the repository are.
    """
    if build.tool == MAVEN:
        own = [path for path in files if posixpath.basename(path) == POM and not _is_source(path)]
        own += [path for path in reactor(files, joined(build.root, POM)) if path in files]
        settings = (".mvn/maven.config", ".mvn/jvm.config", ".mvn/extensions.xml")
        own += [path for name in settings if (path := joined(build.root, name)) in files]
    else:
        included = re.findall(r"""includeBuild\W+?([\w./-]+)["']""", gradle_text(files, build.root))
        plugins = {joined(build.root, name) for name in ("buildSrc", *included)} - {build.root}
        inner = [joined(build.root, path) for path in under(build.root, files) if not _is_source(path)]
        own = [path for path in inner if _GRADLE_INPUT.fullmatch(path)]
        own += [path for path in files if plugins.intersection(upwards(path)) and "/src/test/" not in path]
    words = "\n".join(files[path].text or "" for path in own)
    named = [path for path in files if not _is_source(path) and _may_be_read(path) and is_named_in(words, path)]
    return {path: files[path] for path in (*own, *named)}


def _is_source(path: str) -> bool:
    """Whether a file is in a source set such as `src/main`. Scripts there are plugins only in a plugin's build."""
    is_script_plugin = re.search(r"src/main/(groovy|kotlin)/[^/]+\.gradle(\.kts)?$", path)
    return bool(re.search(r"(^|/)src/(main|it|\w*[tT]est\w*)/", path)) and not is_script_plugin


def _may_be_read(path: str) -> bool:
    """Prose is left out, since each edit of it would make a new environment."""
    return not (path.endswith((*JVM_SUFFIXES, ".md", ".adoc", ".html")) or is_test_path(path))
