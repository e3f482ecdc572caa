"""A Maven repository on loopback, filled from Debian's packages. Debian's version stands in for any that is asked for.

Run `python -m tests.environment.maven_mirror PORT [PACKAGE...]` to serve one with more of Debian's packages.
"""

import hashlib
import os
import re
import subprocess
import sys
import tempfile
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from unittest.mock import patch

from filelock import FileLock

from devteam.environment.java.mirror import MIRROR_VARIABLE

PACKAGES = (
    "junit4", "junit5", "testng", "libsurefire-java", "libmaven-compiler-plugin-java", "libmaven-resources-plugin-java",
)  # fmt: skip
_ONLY_DEPENDS = [f"--no-{kind}" for kind in ("recommends", "suggests", "conflicts", "breaks", "replaces", "enhances")]
_LISTING = """<metadata><versioning>
<release>{0}</release><versions><version>{0}</version></versions></versioning></metadata>"""
_RELOCATION = """<project><modelVersion>4.0.0</modelVersion>
<groupId>{}</groupId><artifactId>{}</artifactId><version>{}</version>
<distributionManagement><relocation><version>{}</version></relocation></distributionManagement></project>"""


def debians_repository(packages=PACKAGES):
    """Unpacks the packages and the Java libraries that they need, once. Nothing is installed."""
    name = hashlib.sha256(" ".join(packages).encode()).hexdigest()[:12]
    root = Path(tempfile.gettempdir(), f"devteam-maven-repository-{name}")
    with FileLock(f"{root}.lock"), tempfile.TemporaryDirectory() as scratch:
        if not root.exists():
            needed = subprocess.check_output(
                ["apt-cache", "depends", "--recurse", *_ONLY_DEPENDS, *packages], text=True
            )
            libraries = {*packages, *re.findall(r"(?m)^(?:lib\S+-java|junit\d?|testng|bnd|velocity)$", needed)}
            subprocess.run(["apt-get", "download", "-qq", *libraries], cwd=scratch, check=True, capture_output=True)
            for archive in Path(scratch).glob("*.deb"):
                subprocess.run(["dpkg-deb", "-x", archive, f"{scratch}/root"], check=True)
            Path(scratch, "root").rename(root)
    return root / "usr/share/maven-repo"


def content(repository, path):
    """What the repository has at a path, or None."""
    file = Path(os.path.normpath(repository / path.lstrip("/")))
    if not file.is_relative_to(repository):
        return None
    if file.is_file():
        return file.read_bytes()
    is_listing = file.name == "maven-metadata.xml"
    artifact, wanted = file.parent if is_listing else file.parent.parent, file.parent.name
    poms = [pom for pom in sorted(artifact.glob("*/*.pom")) if b"<relocation>" not in pom.read_bytes()]
    if not poms:
        return None
    # Debian has each under its real version, and under an alias such as `debian` or `4.x`.
    pom = min(poms, key=lambda pom: (bool(re.search("x$|debian|SNAPSHOT", pom.parent.name)), pom.parent.name))
    text, version = pom.read_text("utf-8"), pom.parent.name
    if is_listing:
        return _LISTING.format(version).encode()
    if file.suffix != ".pom":
        jar = pom.with_name(file.name.replace(wanted, version))
        return jar.read_bytes() if jar.is_file() else None
    if "<packaging>maven-plugin<" not in text:  # A plugin's jar states its version, so a plugin is relocated.
        return text.replace(f"<version>{version}<", f"<version>{wanted}<").encode()
    group = ".".join(artifact.parent.relative_to(repository).parts)
    return _RELOCATION.format(group, artifact.name, wanted, version).encode()


@contextmanager
def mirror(repository=None, port=0):
    """Makes the repository the user's mirror. Gives the list of the paths that are asked for."""
    repository, asked = repository or debians_repository(), []

    class Handler(BaseHTTPRequestHandler):
        def do_HEAD(self):
            asked.append(self.path)
            data = content(repository, self.path.removesuffix(".sha1"))
            if data and self.path.endswith(".sha1"):
                data = hashlib.sha1(data).hexdigest().encode()
            self.send_response(200 if data else 404)
            self.send_header("Content-Length", str(len(data or b"")))
            self.end_headers()
            return data or b""

        def do_GET(self):
            self.wfile.write(self.do_HEAD())

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", port), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            with patch.dict(os.environ, {MIRROR_VARIABLE: f"http://127.0.0.1:{server.server_port}"}):
                yield asked
        finally:
            server.shutdown()


if __name__ == "__main__":
    with mirror(debians_repository((*PACKAGES, *sys.argv[2:])), int(sys.argv[1])):
        threading.Event().wait()
