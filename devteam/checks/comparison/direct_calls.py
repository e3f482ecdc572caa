"""Inputs that need no test: calls of the changed public functions and methods, and the names that a module exports."""

import re
from collections.abc import Iterator
from typing import TYPE_CHECKING

from devteam.checks.comparison.changed_code import CLASSES, FUNCTIONS, ChangedCode
from devteam.checks.comparison.program import SHOW, Definition, Program, Scope
from devteam.checks.comparison.python_inputs import module_name
from devteam.checks.comparison.script_inputs import specifier_of, suffix_for
from devteam.checks.comparison.signatures import CONSTRUCTORS, Signatures, name_of, parameters_of
from devteam.sandbox.protocol import Files
from devteam.workspace.source import ancestors, code_of, text_of

if TYPE_CHECKING:
    from tree_sitter import Node

_MOST_CALLS = 40
_LISTED = re.compile(r"(?ms)^__all__\b[^=\n]*= *[\[(](.*?)[\])]")


def direct_calls(
    changed: ChangedCode, signatures: Signatures, base: Files, head: Files, folder: str
) -> Iterator[Program]:
    for path, node in changed.definitions:
        owner = _class_of(node) or node
        name, is_python = name_of(owner), path.endswith(".py")
        if not (is_public(name) and _is_top_level(owner, is_python)):
            continue
        module = module_name(path, folder) if is_python else specifier_of(path, folder)
        is_new = not re.search(rf"\b(def|class|function|const) {re.escape(name)}\b", text_of(path, base))
        if is_python and not (
            _is_public_module(module) and not (is_new and _is_helper(name, path, changed, base, head))
        ):
            continue
        scope = _scope_with(
            name, module, owner, ".py" if is_python else suffix_for(path, text_of(path, head)), signatures
        )
        if owner.type in CLASSES:
            new, declared, ending = ("", "", "") if is_python else ("new ", "const ", ";")
            made = [f"{new}{name}({one})" for one in signatures.argument_lists(signatures.to_construct(name))]
            # If only the class's data or its constructor has changed, any method may show that.
            has_changed_method = any(
                _class_of(one) == owner and is_public(name_of(one)) for _, one in changed.definitions
            )
            methods = [node] if has_changed_method or node != owner else signatures.methods_of(name)
            calls = [call for method in methods for call in method_calls(method, signatures)][:_MOST_CALLS]
            bodies = [f"{declared}it = {one}{ending}\n{SHOW}(it.{call})" for one in made for call in calls]
            bodies += [f"{SHOW}({one})" for one in made]
        else:
            bodies = [f"{SHOW}({name}({arguments}))" for arguments in signatures.argument_lists(parameters_of(node))]
        yield from (Program(body, scope) for body in bodies or [f"{SHOW}({name})"] * is_new)


def exported_names(changed: ChangedCode, base: Files, head: Files, folder: str) -> Iterator[Program]:
    """A name that a Python package stops or starts to export need not be in any function, or in any test."""
    for path in [path for path in changed.paths if path.endswith(".py")]:
        if _is_public_module(module := module_name(path, folder)):
            for name in sorted(_exports(path, base) ^ _exports(path, head)):
                scope = Scope(".py", [Definition(frozenset([name]), f"from {module} import {name}")])
                yield Program(f"{SHOW}({name})", scope)


def method_calls(definition: "Node", signatures: Signatures) -> list[str]:
    """The code of some calls of a public method, as it follows a dot. Any other definition has none."""
    name = name_of(definition)
    if not (_class_of(definition) and is_public(name) and definition.type in FUNCTIONS):
        return []
    if re.search(r"@[\w.]*property\b|^get ", code_of(definition.parent or definition).partition("(")[0]):
        return [name]
    return [f"{name}({arguments})" for arguments in signatures.argument_lists(parameters_of(definition))]


def is_public(name: str) -> bool:
    return bool(name) and not name.startswith(("_", "#")) and name not in CONSTRUCTORS


def _is_public_module(module: str) -> bool:
    return all(part.isidentifier() and is_public(part) for part in module.split(".")[1:] or [module])


def _exports(path: str, files: Files) -> set[str]:
    text = re.sub(r"#.*", "", text_of(path, files))
    if listed := _LISTED.search(text):
        return set(re.findall(r"""['"](\w+)""", listed[1]))
    imports = re.findall(r"(?m)^from \.[\w.]* import (\([^)]*|.*)", text) if path.endswith("__init__.py") else []
    return set(filter(is_public, re.findall(r"(\w+)\s*(?:,|$)", ",".join(imports))))


def _is_helper(name: str, path: str, changed: ChangedCode, base: Files, head: Files) -> bool:
    """Whether a new function only serves older ones, as when a refactor extracts it."""
    if name in _exports(path, head):
        return False
    callers = [(place, node) for place, node in changed.definitions if node.type in FUNCTIONS and name_of(node) != name]
    older = [code_of(node) for place, node in callers if f"def {name_of(node)}(" in text_of(place, base)]
    newer = {name_of(node): code_of(node) for _, node in callers}
    while reached := [other for other in newer if any(re.search(rf"\b{other}\b", code) for code in older)]:
        older += [newer.pop(other) for other in reached]
    return any(re.search(rf"\b{name}\b", code) for code in older)


def _scope_with(name: str, module: str, definition: "Node", suffix: str, signatures: Signatures) -> Scope:
    if suffix == ".py":
        others = [one for one in signatures.needed_by_samples if name not in one.names]
        return Scope(suffix, [Definition(frozenset([name]), f"from {module} import {name}"), *others])
    if suffix == ".cjs":
        code = f'const {name} = require("{module}").{name} ?? require("{module}");'
    else:
        is_default = code_of(definition.parent or definition).startswith("export default")
        code = f'import {name if is_default else f"{{ {name} }}"} from "{module}";'
    return Scope(suffix, [Definition(frozenset([name]), code)])


def _class_of(node: "Node") -> "Node | None":
    holders = ancestors(node, *FUNCTIONS, *CLASSES)
    return holders[0] if holders and holders[0].type in CLASSES else None


def _is_top_level(node: "Node", is_python: bool) -> bool:
    """In JavaScript it must also be exported, or a refactor could not even rename it."""
    if ancestors(node, *FUNCTIONS, *CLASSES):
        return False
    *_, top, root = [node, *ancestors(node)]
    exports = re.findall(r"(?m)^(?:module\.)?exports\b.*|^export \{[^}]*|^module\.exports = \{[^}]*", code_of(root))
    return is_python or top.type == "export_statement" or name_of(node) in re.findall(r"[\w$]+", " ".join(exports))
