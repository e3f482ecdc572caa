"""The functions that a small command is made of, and the program that joins them.

Each function has its own sentences of the spec and its own examples. The model writes none of the code that deals with
arguments, input, output and exit codes.
"""

import ast
import json
import re
import sys
import textwrap
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from devteam.small_model.parts.outline import Call, Outline
from devteam.team.messages import message

VALIDATOR = "is_well_formed"
_NUMBERS = {"int": int, "float": float}
_ABOUT_EXITING = re.compile(r"\bexits?\b", re.IGNORECASE)
_AND_EXITS = re.compile(r",? and exits? with (?:the )?(?:exit )?(?:code|status) \d+")
_PRINTING = re.compile(r"\b([Pp])rint(s|ed)?\b(?!-)")
_ABOUT_INPUT = re.compile(r"\b(arguments?|input|(is|are) (an?|each|one|whole)|[A-Z]{2,} (is|are|may|must|has))\b")
_USAGE = re.compile(r"`python3? [^`]*`")
_INDENT = "    "
_MAIN = "def main(arguments: list[str]) -> int:"


@dataclass(frozen=True)
class Example:
    call: str
    result: str | None  # As Python writes it. None is a ValueError.


@dataclass(frozen=True)
class Function:
    """A function for the model to write. `kind` is `answer` or `validator`, and picks the prompt `part_KIND`."""

    kind: str
    name: str
    parameters: dict[str, str]
    returns: str
    rules: list[str]
    examples: list[Example]
    condition: str = ""  # What makes an input bad.

    @property
    def header(self) -> str:
        parameters = ", ".join(f"{name}: {kind}" for name, kind in self.parameters.items())
        return f"def {self.name}({parameters}) -> {self.returns}:"


def possible_types(outline: Outline) -> dict[str, list[str]]:
    """The types that each parameter may have. A number is possible only if the spec has an error for bad input."""
    types = {"text": ["str"]} if outline.reads_stdin else {}
    if outline.names is None:
        return types | {"arguments": ["list[str]"]}
    for at, name in enumerate(outline.names):
        words = [word for call in outline.answered for word in call.arguments[at : at + 1]]
        patterns = {"int": r"-?(0|[1-9]\d*)", "float": r"-?\d+(\.\d+)?"} if outline.bad_input else {}
        types[name] = [kind for kind, form in patterns.items() if all(re.fullmatch(form, word) for word in words)]
        types[name].append("str")
    return types


def rules_of(outline: Outline, subject: str) -> list[str]:
    """The spec's paragraphs, reworded for a function: it returns what the command prints, and has no exit code."""
    rules = []
    for sentences in outline.paragraphs:
        shortened = (_AND_EXITS.sub("", sentence) for sentence in sentences)
        text = " ".join(sentence for sentence in shortened if "`" in sentence or not _ABOUT_EXITING.search(sentence))
        text = _PRINTING.sub(lambda word: ("Return" if word[1] == "P" else "return") + (word[2] or ""), text)
        rules.append(_USAGE.sub(subject, text))
    return list(filter(None, rules))


def answer(outline: Outline, name: str, parameters: dict[str, str], *, refuses: bool) -> Function:
    """The function that works out the output. If it `refuses` bad input itself, there is no validator."""
    examples = []
    for call in outline.calls if refuses else outline.answered:
        if (values := _arguments(outline, parameters, call)) is not None:
            output = repr(call.output.splitlines() if outline.has_lines else call.output)
            examples.append(Example(f"{name}({values})", None if outline.refuses(call) else output))
    returns = "list[str]" if outline.has_lines else "str"
    condition = outline.bad_input.condition if outline.bad_input and refuses else ""
    return Function("answer", name, parameters, returns, rules_of(outline, f"`{name}`"), examples, condition)


def validator(outline: Outline, parameters: dict[str, str]) -> Function | None:
    if not outline.bad_input:
        return None
    examples = [
        Example(f"{VALIDATOR}({values})", repr(not outline.refuses(call)))
        for call in outline.calls
        if (values := _arguments(outline, parameters, call)) is not None
    ]
    # Only the sentences about the input are given. A model that sees how the answer is worked out does that here too.
    subject = message("parts.the_program")
    sentences = (_USAGE.sub(subject, text) for paragraph in outline.paragraphs for text in paragraph)
    rules = [text for text in sentences if _ABOUT_INPUT.search(text) and not _PRINTING.search(text)]
    return Function("validator", VALIDATOR, parameters, "bool", rules, examples, outline.bad_input.condition)


def _arguments(outline: Outline, parameters: dict[str, str], call: Call) -> str | None:
    """The call's arguments as Python source, or None if the wiring refuses it before any function sees it."""
    given: list[object] = [call.stdin or ""] if outline.reads_stdin else []
    if outline.names is None:
        return ", ".join(map(repr, [*given, call.arguments]))
    try:
        given += [_NUMBERS.get(parameters[name], str)(w) for name, w in zip(outline.names, call.arguments, strict=True)]
    except ValueError:
        return None
    return ", ".join(map(repr, given))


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
    work = []
    for at, name in enumerate(names):
        kind = answer.parameters[name]
        work.append(f"{name} = arguments[{at}]" if kind == "str" else f"{name} = {kind}(arguments[{at}])")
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
