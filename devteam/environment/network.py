"""The proxy and the certificates that a command gets when it downloads packages for the sandbox."""

import os
from pathlib import Path

from devteam.sandbox.protocol import File, Files

CERTIFICATES = "/sandbox/app/.devteam-certificates"
_PROXY = ("HTTPS_PROXY", "https_proxy", "HTTP_PROXY", "http_proxy", "NO_PROXY", "no_proxy")
_CERTIFICATE_VARIABLES = ("NODE_EXTRA_CA_CERTS", "SSL_CERT_FILE")
# Shell code after which `$SSL_CERT_FILE` holds the image's certificates and the user's.
TRUST_CERTIFICATES = f"""mkdir -p /tmp/devteam
export SSL_CERT_FILE=/tmp/devteam/certificates
cat /etc/ssl/certs/ca-certificates.crt {CERTIFICATES} >"$SSL_CERT_FILE" 2>/dev/null || :
"""


def users_variables(*names: str) -> dict[str, str]:
    """The user's proxy, and the named variables, such as the one that chooses a registry."""
    return {name: os.environ[name] for name in (*names, *_PROXY) if name in os.environ}


def certificates() -> Files:
    """The user's own certificates, as the file that a command finds at `CERTIFICATES`."""
    paths = dict.fromkeys(Path(os.getenv(name, "")) for name in _CERTIFICATE_VARIABLES)
    data = b"\n".join(path.read_bytes() for path in paths if path.is_file())
    return {Path(CERTIFICATES).name: File(data)} if data else {}
