"""Java projects: their tests run by `mvn test` or `gradle test`, offline, on the JDK that they ask for."""

import posixpath
import re
import shlex
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from devteam.environment.ecosystem import OWN_COMMAND, Ecosystem, Environment, Sources, Suite
from devteam.environment.java.builds import (
    GRADLE,
    GRADLE_FILES,
    JVM_SUFFIXES,
    MAVEN,
    Build,
    builds_in,
    module_folders,
    tests_in,
)
from devteam.environment.java.fetch import java_fetch
from devteam.environment.java.poms import POM
from devteam.environment.java.reports import read_report
from devteam.environment.java.toolchain import NAME, JavaToolchain
from devteam.environment.manifests import joined, text_at, under
from devteam.sandbox.protocol import Files
from devteam.team.schema import App
from devteam.workspace.paths import is_test_path

# A failing test must not end the build, or it would hide the tests of later modules. run.sh sets the exit code.
_MAVEN_TEST = (
    "mvn --batch-mode --offline --threads 1 --fail-at-end -Dmaven.test.failure.ignore=true "
    "-Dsurefire.skipAfterFailureCount=0 -Dmaven.test.redirectTestOutputToFile=true -DtrimStackTrace=false "
    '-Dmaven.gitcommitid.skip=true -Duser.home="$HOME"'
)
_GRADLE_TEST = (
    "gradle --offline --continue --rerun-tasks --no-build-cache --console=plain -Dorg.gradle.configuration-cache=false "
    "-Dorg.gradle.unsafe.configuration-cache=false -Dorg.gradle.dependency.verification=lenient "
    '--init-script "$DEVTEAM_TOOLS/checks/java/tests.gradle"'
)
_STARTS_BUILD = re.compile(r"\b(mvn|gradle)w?\b")
_WRAPPER = re.compile(r"(?<![\w./-])(?:sh +|bash +)?\./(mvn|gradle)w\b")
_MAIN = re.compile(rb"\bvoid\s+main\s*\(")
_FRAMEWORKS = {
    "JUnit 5": r"junit[.-]jupiter",
    "TestNG": r"org\.testng",
    "JUnit 4": r"org\.junit\.(Test|\*)|junit:junit:4|<artifactId>junit<",
    "JUnit 3": r"junit\.framework\.TestCase",
}


class Java(Ecosystem):
    name = NAME
    languages = {"Java": (".java",)}
    frameworks = (MAVEN, GRADLE, *(f"{library} with {tool}" for library in _FRAMEWORKS for tool in (MAVEN, GRADLE)))
    report_readers = {"jvm": read_report}
    tools = Path(__file__).with_name("inside")
    toolchain = JavaToolchain

    def detect(self, sources: Sources, environment: Environment) -> list[str]:
        builds = builds_in(sources.files, environment.folder)
        if sources.test_command and not _STARTS_BUILD.search(sources.test_command):
            builds = [build for build in builds if build.folder == environment.folder]
        for build in builds:
            tests = tests_in(sources.files, build.folder)
            environment.suites.append(_suite(sources.files, build, tests))
            if left_out := [path for path in tests if _is_integration_test(path, build)]:
                environment.notes.append(
                    f"`{environment.suites[-1].shown}` usually leaves out integration tests, such as {left_out[0]}. "
                    "To run them, give a --test-command."
                )
            fetch = java_fetch(sources.all_files, sources.trusted, build)
            if fetch not in environment.fetches:
                environment.fetches.append(fetch)
        return [build.folder for build in builds]

    def command(self, suite: Suite, only: Sequence[str]) -> str:
        if suite.framework.endswith(GRADLE):
            return _watched(suite.command, GRADLE)
        selection = ' -Dtest="$DEVTEAM_CLASSES" -DfailIfNoTests=false -Dsurefire.failIfNoSpecifiedTests=false'
        return _watched(suite.command + (selection if only else ""), MAVEN)

    def instrument(self, suite: Suite, script: str) -> str:
        if suite.framework != OWN_COMMAND or not _STARTS_BUILD.search(suite.command):
            return script
        # A wrapper would download its tool, so the one that devteam installed takes its place.
        installed = r'"$(ls "$DEVTEAM_LAYER/bin/\1" 2>/dev/null || echo ./\1w)"'
        return _watched(_WRAPPER.sub(installed, script), "")

    def test_name(self, language: str, sample: str) -> str:
        return "{}Tests.java" if sample.endswith("Tests.java") else "{}Test.java"

    def test_folder(self, environment: Environment, files: Files) -> str:
        """The package that has most of the code."""
        code = [path for path in under(environment.folder, files) if "src/main/java/" in path]
        folder = next((folder for folder, _ in Counter(map(posixpath.dirname, code)).most_common(1)), "src/main/java")
        return joined(environment.folder, folder.replace("src/main/java", "src/test/java", 1))

    def folder_to_test(self, code: str, files: Files) -> str:
        return f"/{posixpath.dirname(code)}/".replace("/src/main/", "/src/test/", 1).strip("/")

    def app(self, language: str, files: Files, folder: str) -> App:
        sources = [path for path in sorted(under(folder, files)) if path.endswith(".java") and not is_test_path(path)]
        entries = [path for path in sources if _MAIN.search(files[joined(folder, path)].data)]
        return App(language=language, interpreter="java", entry=entries[0] if entries else "Main.java")


def _suite(files: Files, build: Build, tests: list[str]) -> Suite:
    """Its framework names the library that most tests use, which is what the tester must write for."""
    manifests = [text_at(files, build.folder, name) for name in (POM, *GRADLE_FILES)]
    texts = [files[path].text or "" for path in tests] or manifests
    counts = {library: sum(bool(re.search(marker, text)) for text in texts) for library, marker in _FRAMEWORKS.items()}
    library = max(counts, key=counts.__getitem__)
    framework = f"{library} with {build.tool}" if counts[library] else build.tool
    if build.tool == GRADLE:
        return Suite(build.folder, framework, f"{_GRADLE_TEST} test", "gradle test", tuple(tests), JVM_SUFFIXES)
    arguments = "test"
    if build.folder != build.root:
        # The modules that this one depends on are built with it.
        modules = ",".join(posixpath.relpath(place, build.root or ".") for place in module_folders(files, build))
        root = posixpath.relpath(joined(build.root, POM), build.folder)
        arguments = shlex.join(["-f", root, "-pl", modules, "-am", "test"])
    return Suite(build.folder, framework, f"{_MAVEN_TEST} {arguments}", f"mvn {arguments}", tuple(tests), JVM_SUFFIXES)


def _is_integration_test(path: str, build: Build) -> bool:
    pattern = r"(IT|ITCase)\.\w+$" if build.tool == MAVEN else r"(^|/)src/\w+Test/"
    return bool(re.search(pattern, path))


def _watched(script: str, tool: str) -> str:
    return f'sh "$DEVTEAM_TOOLS/checks/java/run.sh" {shlex.join([script, tool])}'


ECOSYSTEM = Java()
