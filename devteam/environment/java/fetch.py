"""Downloads what a build needs. Maven and Gradle find that out only by running the build's files, which are code.

So only the user's own build files run with the network. What a change under review declares besides is read as data:
the names and versions of packages, which are downloaded and not run.
"""

import posixpath
import re
import shlex
import tomllib
from collections.abc import Iterator
from contextlib import suppress
from xml.etree.ElementTree import Element

from devteam.environment.ecosystem import Fetch
from devteam.environment.java.builds import GRADLE_FILES, MAVEN, Build, build_at, build_files, gradle_text
from devteam.environment.java.poms import POM, Pom, pom_at, reactor
from devteam.environment.manifests import MALFORMED, joined, text_at, under
from devteam.sandbox.protocol import File, Files, inside, plain_files

_WORK = ".devteam-java"  # It is deleted afterwards, so that nothing that a build made reaches the tests.
_WORD = re.compile(r"[\w.+\[\](),-]+")
_DEPENDENCY_FIELDS = ("groupId", "artifactId", "version", "type", "classifier", "scope", "optional")
_PROVIDERS = ("junit4", "junit47", "junit-platform", "testng")
# Plugins resolve more when they have something to work on. Surefire picks its provider only once it finds a test.
_PROBE = "package devteam;\n\n/** Is empty. */\nfinal class {} {{\n}}\n"
_PROBE_PLACES = {"Probe": ("sourceDirectory", "src/main/java"), "ProbeTest": ("testSourceDirectory", "src/test/java")}
_EMPTY_GRADLE_BUILD = {"build.gradle": "apply plugin: 'java'\nrepositories { mavenCentral() }\n"}


def java_fetch(files: Files, trusted: Files, build: Build) -> Fetch:
    """`files` are those to be tested, and `trusted` the user's own."""
    known = build_at(trusted, build.root)
    given = build_files(trusted, build) if known and known.tool == build.tool else {}
    has_changed = build_files(files, build) != given
    root, steps, added = shlex.quote(f"own/{build.root}"), [], {}
    if build.tool == MAVEN:
        if given:
            given |= _probes(trusted, build)
            steps.append(f"maven {root}")
        if has_changed:
            added = plain_files(_plain_reactor(files, trusted, build))
            steps.append("maven_added added")
    else:
        given = given or plain_files({joined(build.root, name): text for name, text in _EMPTY_GRADLE_BUILD.items()})
        # Gradle refuses a project whose folder is missing.
        folders = {path.partition("/src/")[0] for path in under(build.root, trusted) if "/src/" in path}
        given |= {joined(build.root, f"{folder}/.keep"): File(b"") for folder in folders}
        names = gradle_packages(files, build.root) - gradle_packages(trusted, build.root) if has_changed else set()
        steps.append(f"gradle_with {root} {shlex.quote(' '.join(sorted(names)))}")
    command = f'. "$DEVTEAM_LAYER/java/fetch.sh"; (cd {_WORK} && {" && ".join(steps)}); end $? {_WORK}'
    manifests = [joined(build.root, name) for name in ((POM,) if build.tool == MAVEN else GRADLE_FILES)]
    source = next(path for path in manifests if path in files)
    return Fetch(source, command, inside(_WORK, inside("own", given) | inside("added", added)))


def _probes(files: Files, build: Build) -> dict[str, File]:
    """An empty class and an empty test in each module."""
    texts = {}
    for path in reactor(files, joined(build.root, POM)):
        pom, folder = pom_at(files, path), posixpath.dirname(path)
        for name, (setting, usual) in _PROBE_PLACES.items():
            place = next((pom.value(entry) for entry in pom.find(f"build/{setting}")), usual)
            place = joined(folder, re.sub(r"^\$\{(project\.)?basedir\}/", "", place))
            if not place.startswith(("/", "..")):
                texts[joined(place, f"devteam/{name}.java")] = _PROBE.format(name)
    return plain_files(texts)


def _plain_reactor(files: Files, trusted: Files, build: Build) -> dict[str, str]:
    """Projects that only list dependencies: one for each of the build's modules, and one for each new plugin.

    They are written from single words, and have no parent, property, plugin or repository of the build's.
    """
    poms = [pom_at(files, path) for path in reactor(files, joined(build.root, POM))]
    old = {tool for path in reactor(trusted, joined(build.root, POM)) for tool in _tools(pom_at(trusted, path))}
    projects = list(map(_plain_module, poms))
    for number, name in enumerate(sorted({tool for pom in poms for tool in _tools(pom)} - old)):
        dependency = _xml(dict(zip(_DEPENDENCY_FIELDS, name, strict=False)))
        projects.append(f"{_ours(f'tool{number}')}<dependencies><dependency>{dependency}</dependency></dependencies>")
    modules = "".join(f"<module>{number}</module>" for number in range(len(projects)))
    texts = {f"{number}/{POM}": project for number, project in enumerate(projects)}
    texts[POM] = f"{_ours('all')}<packaging>pom</packaging><modules>{modules}</modules>"
    return {path: f"<project><modelVersion>4.0.0</modelVersion>{text}</project>\n" for path, text in texts.items()}


def _plain_module(pom: Pom) -> str:
    names = {name: pom.filled(f"${{project.{name}}}") for name in _DEPENDENCY_FIELDS[:3]}
    names["packaging"] = "pom" if pom.chain[0].findtext("packaging") == "pom" else "jar"
    managed = [_dependency(pom, entry) for entry in pom.find("dependencyManagement/dependencies/dependency")]
    # Importing a parent from outside takes its versions, and not its plugins.
    for parent in pom.chain[-1].iterfind("parent"):
        fields = {name: pom.value(parent, name) for name in _DEPENDENCY_FIELDS[:3]}
        managed.append(f"<dependency>{_xml(fields | {'type': 'pom', 'scope': 'import'})}</dependency>")
    used = [_dependency(pom, entry) for entry in pom.find("dependencies/dependency")]
    return (
        f"{_xml(names)}<dependencyManagement><dependencies>{''.join(managed)}</dependencies></dependencyManagement>"
        f"<dependencies>{''.join(used)}</dependencies>"
    )


def _dependency(pom: Pom, entry: Element) -> str:
    fields = {name: pom.value(entry, name) for name in _DEPENDENCY_FIELDS}
    if fields["scope"] == "system":
        return ""
    excluded = [{name: pom.value(other, name) for name in _DEPENDENCY_FIELDS[:2]} for other in entry.iter("exclusion")]
    exclusions = "".join(f"<exclusion>{_xml(names)}</exclusion>" for names in excluded)
    return f"<dependency>{_xml(fields)}<exclusions>{exclusions}</exclusions></dependency>"


def _tools(pom: Pom) -> Iterator[tuple[str, ...]]:
    """The group, name and version of each plugin and what it is given, and of what Surefire resolves as it runs."""
    for entry in [*pom.find("build//*[artifactId][version]"), *pom.find(".//dependency[version]")]:
        group, name, version = (pom.value(entry, field) for field in _DEPENDENCY_FIELDS[:3])
        yield group or "org.apache.maven.plugins", name, version
        if name == "maven-surefire-plugin":
            yield from (("org.apache.maven.surefire", f"surefire-{provider}", version) for provider in _PROVIDERS)
        if group in ("org.junit", "org.junit.jupiter"):
            yield "org.junit.jupiter", "junit-jupiter-engine", version
            yield "org.junit.platform", "junit-platform-launcher", re.sub(r"^5\.", "1.", version)


def _ours(name: str) -> str:
    return _xml({"groupId": "devteam", "artifactId": name, "version": "1"})


def _xml(fields: dict[str, str]) -> str:
    """A value that is no single word, such as a property that could not be filled in, is left out."""
    return "".join(f"<{name}>{text}</{name}>" for name, text in fields.items() if text == "*" or _WORD.fullmatch(text))


def gradle_packages(files: Files, root: str) -> set[str]:
    """The packages that a Gradle build names in strings and in version catalogs, as `GROUP:NAME[:VERSION]`."""
    text = gradle_text(files, root)
    values = dict(re.findall(r"""(\w+) *= *["']?(\d[\w.-]*)""", text))
    text = re.sub(r"\$\{?(?:\w+\.)*(\w+)\}?", lambda found: values.get(found[1], found[0]), text)
    text = re.sub(r".*version\.ref.*", "", text)  # Those entries of a catalog are read below.
    text = re.sub(r"""["'], *(?:name|version) *[:=] *["']""", ":", text)
    names = set(re.findall(r"""["']([\w.-]+:[\w.-]+(?::[\w.+-]+)?)["']""", text))
    for path in [path for path in under(root, files) if path.endswith(".versions.toml")]:
        with suppress(*MALFORMED):
            catalog = tomllib.loads(text_at(files, root, path))
            for entry in [entry for entry in catalog["libraries"].values() if "version" in entry]:
                version = entry["version"]
                version = catalog["versions"][version["ref"]] if isinstance(version, dict) else version
                names.add(f"{entry.get('module') or entry['group'] + ':' + entry['name']}:{version}")
    return {name for name in names if re.fullmatch(r"[\w.:+-]+", name)}
