"""A Go module proxy and a Cargo registry on loopback, for packages that a test makes."""

import base64
import hashlib
import io
import json
import tarfile
import threading
import zipfile
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


@contextmanager
def serving(paths):
    """Gives the address of a server that answers each path with its bytes. More can be added to `paths` later."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            data = paths.get(self.path, b"")
            self.send_response(200 if self.path in paths else 404)
            self.send_header("Content-Length", str(len(data)))
            self.end_headers()
            self.wfile.write(data)

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


def go_module(name, version, texts):
    """The proxy's paths for a module, and its lines of go.sum."""
    entries = {f"{name}@{version}/{path}": text for path, text in texts.items()}
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for path, text in entries.items():
            archive.writestr(path, text)
    parts = {
        "zip": buffer.getvalue(),
        "mod": texts["go.mod"].encode(),
        "info": json.dumps({"Version": version}).encode(),
    }
    sums = f"{name} {version} {_h1(entries)}\n{name} {version}/go.mod {_h1({'go.mod': texts['go.mod']})}\n"
    return {f"/{name}/@v/{version}.{suffix}": data for suffix, data in parts.items()}, sums


def _h1(texts):
    lines = "".join(f"{hashlib.sha256(texts[path].encode()).hexdigest()}  {path}\n" for path in sorted(texts))
    return "h1:" + base64.b64encode(hashlib.sha256(lines.encode()).digest()).decode()


def crate(url, name, version, texts):
    """The registry's paths for a crate that has no dependencies, and a name of four letters or more."""
    buffer = io.BytesIO()
    manifest = f'[package]\nname = "{name}"\nversion = "{version}"\n'
    with tarfile.open(fileobj=buffer, mode="w:gz") as archive:
        for path, text in (texts | {"Cargo.toml": manifest}).items():
            entry = tarfile.TarInfo(f"{name}-{version}/{path}")
            entry.size = len(text.encode())
            archive.addfile(entry, io.BytesIO(text.encode()))
    checksum = hashlib.sha256(buffer.getvalue()).hexdigest()
    entry = {"name": name, "vers": version, "deps": [], "cksum": checksum, "features": {}}
    return {
        "/config.json": json.dumps({"dl": f"{url}/crates"}).encode(),
        f"/{name[:2]}/{name[2:4]}/{name}": json.dumps(entry).encode(),
        f"/crates/{name}/{version}/download": buffer.getvalue(),
    }
