"""Reads Maven's project files as data, without running Maven."""

import posixpath
import re
from collections.abc import Iterator
from dataclasses import dataclass
from xml.etree.ElementTree import Element, ParseError, fromstring

from devteam.environment.manifests import joined, text_at
from devteam.sandbox.protocol import Files

POM = "pom.xml"
_MOST_NESTED_PROPERTIES = 5


@dataclass(frozen=True)
class Pom:
    """A project file, followed by those of its parents that are in the repository."""

    chain: list[Element]

    def find(self, path: str) -> Iterator[Element]:
        """The elements at a path such as `build//plugin`, with the project's own before its parents'."""
        for project in self.chain:
            yield from project.iterfind(path)

    def value(self, element: Element, name: str = ".") -> str:
        """The text of an element's child, or by default its own."""
        return self.filled((element.findtext(name) or "").strip())

    def filled(self, text: str) -> str:
        """The text with the known properties filled in."""
        for _ in range(_MOST_NESTED_PROPERTIES):
            text = re.sub(r"\$\{([^}]+)\}", lambda found: self.property(found[1]) or found[0], text[:1000])
        return text

    def property(self, name: str) -> str:
        if own := re.fullmatch(r"(?:project|pom)\.(parent\.)?(groupId|artifactId|version)", name):
            places = [f"parent/{own[2]}"] if own[1] else [own[2], f"parent/{own[2]}"]
            return next((text.strip() for place in places if (text := self.chain[0].findtext(place))), "")
        return next(((entry.text or "").strip() for entry in self.find("properties/*") if entry.tag == name), "")


def pom_at(files: Files, path: str) -> Pom:
    """A file that is missing or malformed reads as an empty project. Maven then says what is wrong with it."""
    chain, seen = [_parsed(files, path)], {path}
    while (parent := chain[-1].find("parent")) is not None:
        path = _pom_path(path, parent.findtext("relativePath", ".."))
        project = _parsed(files, path)
        if path in seen or project.findtext("artifactId") != parent.findtext("artifactId"):
            break
        chain.append(project)
        seen.add(path)
    return Pom(chain)


def reactor(files: Files, path: str, *, with_profiles: bool = True) -> list[str]:
    """The paths of a project file and of all its modules' files."""
    found = [path]
    for known in found:
        modules = _parsed(files, known).iterfind(".//modules/module" if with_profiles else "modules/module")
        paths = dict.fromkeys(_pom_path(known, module.text or "") for module in modules)
        found += [module for module in paths if module in files and module not in found]
    return found


def _pom_path(origin: str, reference: str) -> str:
    """A module or a parent is named by its folder or by its file."""
    path = joined(posixpath.dirname(origin), reference.strip())
    return path if path.endswith(".xml") else joined(path, POM)


def _parsed(files: Files, path: str) -> Element:
    # Maven also accepts HTML's entities, which occur in people's names.
    text = re.sub(r"&(?!(?:amp|lt|gt|quot|apos);)\w+;", "", text_at(files, "", path))
    try:
        project = fromstring(text.lstrip())
    except ParseError:
        return Element("project")
    for element in project.iter():
        element.tag = element.tag.rpartition("}")[2]
    return project
