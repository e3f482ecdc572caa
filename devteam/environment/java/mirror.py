"""The user's mirror and proxy, as settings for Maven and Gradle. They hold no password, since builds can read them."""

import os
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import urlsplit
from xml.etree.ElementTree import ParseError, fromstring
from xml.sax.saxutils import escape

from devteam.core.errors import NotPrepared
from devteam.environment.network import users_variables

MIRROR_VARIABLE = "MAVEN_MIRROR_URL"
CENTRAL = "https://repo.maven.apache.org/maven2"


@dataclass(frozen=True)
class Mirror:
    url: str
    of: str = "*"  # The repositories that it replaces, in the syntax of Maven's `mirrorOf`.


def users_mirror() -> Mirror | None:
    """The variable's, or else the first in ~/.m2/settings.xml that replaces Maven Central."""
    if url := os.getenv(MIRROR_VARIABLE):
        return Mirror(_without_login(url, MIRROR_VARIABLE))
    path = Path.home() / ".m2/settings.xml"
    try:
        settings = fromstring(path.read_bytes())
    except FileNotFoundError:
        return None
    except (OSError, ParseError) as error:
        raise NotPrepared(f"Cannot read {path}: {error}. Correct it, or set {MIRROR_VARIABLE}.") from error
    for mirror in settings.iterfind("{*}mirrors/{*}mirror"):
        replaced = [name.strip() for name in mirror.findtext("{*}mirrorOf", "").split(",")]
        if {"*", "external:*", "central"}.intersection(replaced) and "!central" not in replaced:
            return Mirror(_without_login(mirror.findtext("{*}url", "").strip(), str(path)), ",".join(replaced))
    return None


def maven_settings(mirror: Mirror | None) -> str:
    parts = ["<localRepository>${env.DEVTEAM_LAYER}/java/repository</localRepository>"]
    if mirror:
        # With Central's own id, what was fetched through the mirror is also found without it.
        entry = f"<id>central</id><mirrorOf>{escape(mirror.of)}</mirrorOf><url>{escape(mirror.url)}</url>"
        parts.append(f"<mirrors><mirror>{entry}</mirror></mirrors>")
    if proxy := _proxy():
        host, port, others = map(escape, proxy)
        entry = (
            f"<protocol>https</protocol><host>{host}</host><port>{port}</port><nonProxyHosts>{others}</nonProxyHosts>"
        )
        parts.append(f"<proxies><proxy>{entry}</proxy></proxies>")
    return f"<settings>{''.join(parts)}</settings>\n"


def gradle_properties(mirror: Mirror | None) -> str:
    """The `devteam` entries are for mirror.gradle."""
    values = {"devteam.mirror": mirror.url, "devteam.mirrorsAll": str("*" in mirror.of)} if mirror else {}
    if proxy := _proxy():
        values |= zip(("https.proxyHost", "https.proxyPort", "http.nonProxyHosts"), proxy, strict=True)
    return "".join(f"systemProp.{name}={value}\n" for name, value in values.items())


def _proxy() -> tuple[str, str, str] | None:
    """The host, the port, and the hosts that are reached directly."""
    variables = {name.lower(): value for name, value in users_variables().items()}
    if not (url := variables.get("https_proxy")):
        return None
    address = urlsplit(url if "//" in url else f"//{url}")
    direct = [name.strip().lstrip("*.") for name in variables.get("no_proxy", "").split(",")]
    return address.hostname or "", str(address.port or 80), "|".join(f"*{name}" for name in direct if name)


def _without_login(url: str, source: str) -> str:
    address = urlsplit(url)
    if address.scheme not in ("http", "https") or not address.hostname:
        raise NotPrepared(f"The mirror in {source} is no http or https URL. Set {MIRROR_VARIABLE} to one.")
    return f"{address.scheme}://{address.netloc.rpartition('@')[2]}{address.path}"
