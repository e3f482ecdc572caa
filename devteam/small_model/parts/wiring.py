"""Joins functions into a program. Code writes all that deals with arguments, input, output and exit codes."""

import ast
import json
import sys
import textwrap
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from devteam.small_model.parts.functions import VALIDATOR, Function
from devteam.small_model.parts.outline import Outline

_INDENT = "    "
_MAIN = "def main(arguments: list[str]) -> int:"


@dataclass(frozen=True)
class Part:
    """A function as the model wrote it."""

    function: Function
    summary: str
    body: str

    @property
    def source(self) -> str:
        summary = textwrap.wrap(self.summary.replace("\\", "\\\\").replace('"', '\\"'), 100, break_on_hyphens=False)
        docstring = f"\n{_INDENT}".join(summary)
        return f'{self.function.header}\n{_INDENT}"""{docstring}"""\n{self.body}\n'


def module_of(parts: Sequence[Part], *more: str) -> str:
    """The parts as one module. Its imports are added here, since the model writes only the inside of a function."""
    code = "\n\n".join([*(part.source for part in parts), *more])
    imports = "".join(f"import {name}\n" for name in sorted(_modules_used(ast.parse(code))))
    return f"{imports}\n\n{code}".lstrip()


def program_of(outline: Outline, answer: Part, validator: Part | None, run_command: str) -> str:
    main = _indented(_main(outline, answer.function, bool(validator), run_command))
    return module_of(
        [part for part in (validator, answer) if part],
        "\n".join([_MAIN, *main, ""]),
        f'if __name__ == "__main__":\n{_INDENT}sys.exit(main(sys.argv[1:]))\n',
    )


def wiring_in(program: str) -> str:
    return "".join(program.partition(_MAIN)[1:])


def _main(outline: Outline, answer: Function, validates: bool, run_command: str) -> Iterator[str]:
    names, values = outline.names or [], ", ".join(answer.parameters)
    work = [f"{name} = {_converted(answer.parameters[name], at)}" for at, name in enumerate(names)]
    if outline.reads_stdin:
        work.append("text = sys.stdin.read()")
    if validates:
        work += [f"if not {VALIDATOR}({values}):", f"{_INDENT}raise ValueError"]
    work.append(f"{'lines' if outline.has_lines else 'output'} = {answer.name}({values})")
    if names:
        usage = _literal(" ".join(["usage:", run_command, *map(str.upper, names)]))
        complaint = ["raise ValueError"] if outline.bad_input else [f"print({usage}, file=sys.stderr)", "return 2"]
        work = [f"if len(arguments) != {len(names)}:", *_indented(complaint), *work]
    if bad_input := outline.bad_input:
        handler = [f"print({_literal(bad_input.message)})", f"return {bad_input.exit_code}"]
        work = ["try:", *_indented(work), "except ValueError:", *_indented(handler)]
    yield from work
    yield from ["for line in lines:", f"{_INDENT}print(line)"] if outline.has_lines else ["print(output)"]
    for start, code in outline.failures.items():
        test = f"startswith({_literal(start)})"
        yield f"if any(line.{test} for line in lines):" if outline.has_lines else f"if output.{test}:"
        yield f"{_INDENT}return {code}"
    yield "return 0"


def _literal(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)


def _converted(kind: str, position: int) -> str:
    return f"arguments[{position}]" if kind == "str" else f"{kind}(arguments[{position}])"


def _indented(lines: Iterable[str]) -> list[str]:
    return [_INDENT + line for line in lines]


def _modules_used(module: ast.Module) -> set[str]:
    """The standard library's modules that a function uses without importing or assigning them."""
    used: set[str] = set()
    for nodes in (list(ast.walk(statement)) for statement in module.body):
        bound = {node.id for node in nodes if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store)}
        bound |= {node.arg for node in nodes if isinstance(node, ast.arg)}
        bound |= {node.asname or node.name for node in nodes if isinstance(node, ast.alias)}
        owners = (node.value for node in nodes if isinstance(node, ast.Attribute))
        used |= {owner.id for owner in owners if isinstance(owner, ast.Name)} - bound
    return used & sys.stdlib_module_names
