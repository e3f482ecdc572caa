"""The viewer as one HTML file. An export is the same file with its documents inside."""

import base64
import hashlib
import json
from pathlib import Path
from typing import Any

_STATIC = Path(__file__).with_name("static")
_SCRIPTS = ("dom", "code", "evidence", "outcome", "timeline", "chain", "worlds", "run", "pages")


def page(embedded: dict[str, Any] | None = None) -> str:
    def read(name: str) -> str:
        return (_STATIC / name).read_text(encoding="utf-8")

    script = '"use strict";\n' + "\n".join(read(f"{name}.js") for name in _SCRIPTS)
    digest = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    return read("index.html").format(
        policy=f"default-src 'none'; script-src 'sha256-{digest}'; style-src 'unsafe-inline'; img-src data:; "
        f"connect-src {'none' if embedded else 'self'!r}; base-uri 'none'; form-action 'none'",
        style=read("style.css"),
        data=json.dumps(embedded).replace("<", "\\u003c"),
        script=script,
    )
