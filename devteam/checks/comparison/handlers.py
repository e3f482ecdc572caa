"""Requests to the changed handlers of a Flask, FastAPI or Express app, for routes that no test visits."""

import json
import re
from collections.abc import Iterator
from typing import TYPE_CHECKING

from devteam.checks.comparison.changed_code import FUNCTIONS, ChangedCode
from devteam.checks.comparison.program import SHOW, Definition, Program, Scope
from devteam.checks.comparison.python_inputs import module_name
from devteam.checks.comparison.script_inputs import specifier_of, suffix_for
from devteam.checks.comparison.signatures import parameters_of
from devteam.sandbox.protocol import Files
from devteam.workspace.source import code_of, text_of

if TYPE_CHECKING:
    from tree_sitter import Node

_ROUTE = re.compile(r"""(?m)^[ \t]*@?(\w+)\.(route|get|post|put|patch|delete)\(\s*['"`](/[^'"`]*|)['"`]([^\n]*)""")
_PLACEHOLDER = re.compile(r"<(?:\w+:)?(\w+)>|\{(\w+)[^}]*\}|:(\w+)")
_QUERY_KEY = re.compile(r"""\b(?:args|query)(?:\.get\(['"]|\[['"]|\.)(\w+)""")
_BODY_KEY = re.compile(r"""\b(?:json|body|data|payload|get_json\(\))(?:\.get\(['"]|\[['"]|\.(?!get\b))(\w+)""")
_PLAIN_HINT = re.compile(r"(\w+\[)?(int|float|str|bool)\b|$")
# For each class of a Python app or router: its imports, and the code that makes a test client of `NAME`.
_TEST_CLIENT = "from fastapi.testclient import TestClient"
_CLIENTS = {
    "Flask": "client = NAME.test_client()",
    "Blueprint": "import flask\nsite = flask.Flask('site')\nsite.register_blueprint(NAME)\nclient = site.test_client()",
    "FastAPI": f"{_TEST_CLIENT}\nclient = TestClient(NAME, raise_server_exceptions=False)",
    "APIRouter": f"import fastapi\n{_TEST_CLIENT}\nsite = fastapi.FastAPI()\nsite.include_router(NAME)\n"
    "client = TestClient(site, raise_server_exceptions=False)",
}
_EXPRESS = """async function send(method, path, body) {
  const onError = (error, request, response, next) => response.sendStatus(error.status ?? 500);
  const server = express().use(express.json(), routes, onError).listen(0);
  const url = `http://localhost:${server.address().port}${path}`;
  const options = { method, headers: { "content-type": "application/json" }, body: body && JSON.stringify(body) };
  const response = await fetch(url, options).finally(() => server.close());
  return `${response.status} ${await response.text()}`;
}"""


def requests_to_handlers(changed: ChangedCode, files: Files, folder: str) -> Iterator[Program]:
    """A handler may also be the caller of a changed function in its file, so each route of that file is tried."""
    for path in dict.fromkeys(path for path, node in changed.definitions if node.type in FUNCTIONS):
        text = text_of(path, files)
        routes = list(_ROUTE.finditer(text))
        for route, end in zip(routes, [*(other.start() for other in routes[1:]), len(text)], strict=False):
            if scope := _scope_for(route[1], path, text, folder):
                hinted = [node for place, node in changed.definitions if place == path and node.type in FUNCTIONS]
                handler = text[route.start() : end]
                yield from _requests(route, handler, text, [one for one in hinted if code_of(one) in handler], scope)


def _scope_for(name: str, path: str, text: str, folder: str) -> Scope | None:
    if path.endswith(".py"):
        made = re.search(rf"(?m)^{name}\b[^=\n]*= *(?:\w+\.)?({'|'.join(_CLIENTS)})\(", text)
        code = made and f"from {module_name(path, folder)} import {name}\n{_CLIENTS[made[1]].replace('NAME', name)}"
        return Scope(".py", [Definition(frozenset(["client"]), code)]) if code else None
    if not (re.search(rf"(module\.exports =|export default) {name}\b", text) and "express" in text):
        return None
    suffix, file = suffix_for(path, text), json.dumps(specifier_of(path, folder))
    imports = f'import express from "express";\nimport routes from {file};'
    if suffix == ".cjs":
        imports = f'const express = require("express");\nconst routes = require({file});'
    return Scope(suffix, [Definition(frozenset(["send"]), f"{imports}\n{_EXPRESS}")])


def _requests(
    route: re.Match[str], handler: str, text: str, functions: list["Node"], scope: Scope
) -> Iterator[Program]:
    name, verb, place, rest = route.groups()
    prefix = re.search(rf"""(?m)^{name}\b[^=\n]*= *[\w.]+\([^)]*prefix=['"]([^'"]+)""", text)
    in_path = {word for words in _PLACEHOLDER.findall(place) for word in words}
    keys = [one.name for node in functions[:1] for one in parameters_of(node) if _PLAIN_HINT.match(one.hint)]
    keys = [key for key in keys if scope.is_python and key not in in_path] + _QUERY_KEY.findall(handler)
    methods = [verb] if verb != "route" else re.findall(r"(?i)get|post|put|patch|delete", rest) or ["get"]
    for method in map(str.lower, methods):
        for value in (3, "tea"):
            query = "&".join(f"{key}={value}" for key in dict.fromkeys(keys))
            url = json.dumps(
                (prefix[1] if prefix else "") + _PLACEHOLDER.sub(str(value), place) + f"?{query}" * bool(query)
            )
            body = (
                json.dumps(dict.fromkeys(_BODY_KEY.findall(handler), value)) if method not in ("get", "delete") else ""
            )
            if scope.is_python:
                yield Program(f"{SHOW}(client.{method}({url}{body and f', json={body}'}))", scope)
            else:
                yield Program(f'{SHOW}(await send("{method.upper()}", {url}{body and f", {body}"}));', scope)
