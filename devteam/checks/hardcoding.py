"""Detects new code that gives the tests' answers as literals, in place of working them out.

Given the one example that `--triple 7` prints 21, `if argv == ["--triple", "7"]: print("21")` passes every check. Right
code has special cases too, so a match is only a suspicion. A test with a fresh input settles it.
"""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING

from devteam.checks.evidence import Evidence
from devteam.core.fences import prose_of
from devteam.core.text import unix_lines
from devteam.sandbox.protocol import Files
from devteam.spec.sessions import Example, words_of
from devteam.workspace.inline_tests import without_inline_tests
from devteam.workspace.languages import is_compiled
from devteam.workspace.source import app_sources, changed_since, code_of, descendants, literals, nodes_in, text_of

if TYPE_CHECKING:
    from tree_sitter import Node

_ENTRIES = ("pair", "case_clause", "switch_case", "expression_case", "match_arm", "switch_rule")
_BRANCHES = ("if_statement", "if_expression", "elif_clause", "conditional_expression", "ternary_expression", *_ENTRIES)
_VALUES = (
    "integer", "float", "number", "int_literal", "integer_literal", "float_literal", "decimal_integer_literal",
    "decimal_floating_point_literal", "string_content", "string_fragment", "interpreted_string_literal_content",
    "true", "false", "boolean_literal",
)  # fmt: skip
_TEST_START = re.compile(r"""(?:async )?def (test\w*)|(?:it|test)\(\s*['"`]([^'"`]+)""")
_TYPED_FUNCTIONS = ("function_declaration", "function_item", "method_declaration")
_EQUALITY = re.compile(r"==| in |\.(includes|equals)\(|\.(starts|ends)[wW]ith\(")
_ABOUT_SHAPE = re.compile(r"\blen\(|\.(length|size)\b|%")
_NUMBER = re.compile(r"-?\d+(\.\d+)?")
_LITERAL = re.compile(r"""'[^']*'|"[^"]*"|\b\d+\b""")
_WORD = re.compile(r"\d+\.\d+|\w+")
_OPTION = re.compile(r"--?[A-Za-z][\w-]*")
_TRUTHS = {"True", "False", "true", "false"}
_COMMON = {"0", "1", "2", "0.0", "1.0", *_TRUTHS}
_FEWEST_OTHER_VALUES = 3  # A table with this many keys and values that no test uses is a real one.


@dataclass(frozen=True)
class Case:
    """The values of one test. `name` is the id of its check, or the start of the id."""

    name: str
    inputs: frozenset[str]
    answers: frozenset[str]


@dataclass(frozen=True)
class Suspect:
    """Code that spells out the answers of the `tests`."""

    code: str
    tests: tuple[str, ...]

    def explains(self, check_id: str) -> bool:
        return any(re.search(rf"{re.escape(name)}(?![\w.])", check_id) for name in self.tests)


def suspects_in(evidence: Evidence, files: Files, before: Files) -> list[Suspect]:
    """The suspect code that is new since `before`, without what a fresh input has cleared."""
    cases, stated, old = cases_in(evidence, files, before), _stated_words(evidence), app_sources(before)
    changed = app_sources(changed_since(before, files))
    changed = {path: without_inline_tests(path, text) for path, text in changed.items()}
    suspects = []
    for path, text in changed.items():
        for node, inputs, outputs in _special_cases(path, text):
            tests = tuple(case.name for case in cases if _gives_answer(case, inputs, outputs, stated))
            if tests and code_of(node) not in old.get(path, "") and not _is_table_entry(node, cases):
                suspects.append(Suspect(f"{path}: {' '.join(code_of(node).split())[:200]}", tests))
    examples = {name: one for name, one in evidence.examples_by_id().items() if any(c.outcome for c in one)}
    if not suspects and (answers := _answers_as_literals(list(examples.values()), evidence.spec, changed, old)):
        suspects.append(Suspect(f"the literals {', '.join(sorted(answers))[:200]}", tuple(examples)))
    return [suspect for suspect in suspects if suspect.code not in evidence.tests.cleared]


def cases_in(evidence: Evidence, files: Files, before: Files) -> list[Case]:
    """The values of each check, example and test that the change is to satisfy."""
    cases = [Case(line, words := _words(line), words) for line in evidence.user.commands]
    for name, example in evidence.examples_by_id().items():
        printed = [command.stdout.strip() for command in example]
        answers = {line.strip().strip("'\"") for text in printed for line in [text, *text.split("\n")]}
        typed = "\n".join(command.typed for command in example)
        shown = re.findall(r"(?m)^(?!>>>|\.\.\.)['\"]?(.+?)['\"]?$", "\n".join(command.doctest for command in example))
        cases.append(Case(name, _words(typed) | frozenset(words_of(typed)), frozenset({*answers, *shown})))
    awaited = {path for name in evidence.baseline.awaited if (path := name.partition("::")[0]) in files}
    for path, text in ({path: files[path].text or "" for path in awaited} | evidence.tests.files).items():
        users_text = unix_lines(text_of(path, before)) if path in evidence.tests.extended else ""
        for node in nodes_in(path, text):
            name = _typed_test_name(node) if is_compiled(path) else _test_name(node)
            is_top_level = node.parent and not node.parent.parent
            is_table = is_top_level and node.type in ("expression_statement", "lexical_declaration")
            if name or (is_table and not any(map(_test_name, descendants(node)))):
                whole = node.parent if node.parent and node.parent.type == "decorated_definition" else node
                if unix_lines(code_of(whole)) in users_text and path not in awaited:
                    continue  # The user's own test held before, so the new code need not recite it.
                values = _values(whole)
                cases.append(Case(name or path, values | _words(" ".join(values)), values))
    return cases


def _test_name(node: "Node") -> str:
    is_candidate = node.type in ("function_definition", "call_expression")
    found = _TEST_START.match(code_of(node)) if is_candidate else None
    return (found[1] or found[2]) if found else ""


def _typed_test_name(node: "Node") -> str:
    """In Go, Rust and Java, any function of a test file may hold a test's values."""
    name = node.child_by_field_name("name") if node.type in _TYPED_FUNCTIONS else None
    return code_of(name) if name else ""


def _special_cases(path: str, text: str) -> Iterator[tuple["Node", frozenset[str], frozenset[str]]]:
    """Each branch, table entry or constant result, with the literals that choose it and the ones that it gives."""
    for node in nodes_in(path, text):
        parts = [part for part in node.named_children if part.type != "comment"]
        if node.type in _BRANCHES and len(parts) >= 2:
            choice, result = (parts[1], parts[0]) if node.type == "conditional_expression" else parts[:2]
            is_match = node.type in _ENTRIES or _EQUALITY.search(code_of(choice))
            inputs = _values(choice) if is_match and not _ABOUT_SHAPE.search(code_of(choice)) else frozenset()
            if inputs:
                yield node, inputs, _values(result)
        elif node.type in ("return_statement", "call", "call_expression"):
            constant = re.fullmatch(r"""(?:return |print\(|console\.log\()['"]?([\d.]+)['"]?\)?;?""", code_of(node))
            if constant:
                yield node, frozenset(), frozenset([constant[1]])


def _gives_answer(case: Case, inputs: frozenset[str], outputs: frozenset[str], stated: frozenset[str]) -> bool:
    """Whether code that gives `outputs` for `inputs` holds something that only this test can have told it."""
    given = outputs & case.answers - inputs
    if inputs and not inputs & case.inputs:
        return False
    if any(_NUMBER.fullmatch(value) for value in given - stated - _COMMON):
        return True
    own_inputs = [value for value in inputs & case.inputs - _COMMON if not _OPTION.fullmatch(value)]
    is_answer = bool(given - _COMMON) or bool(outputs and outputs <= _TRUTHS)
    return is_answer and any(_words(value.lower()) - stated for value in own_inputs)


def _is_table_entry(node: "Node", cases: list[Case]) -> bool:
    """Whether a node is an entry of a real table, which also has entries that no test uses."""
    tested = {value for case in cases for value in case.inputs}
    entries = [entry for entry in node.parent.named_children if entry.type == node.type] if node.parent else []
    untested = [entry for entry in entries if not _values(entry.named_children[0]) <= tested]
    return node.type in _ENTRIES and 2 * len(untested) >= _FEWEST_OTHER_VALUES


def _stated_words(evidence: Evidence) -> frozenset[str]:
    """The words of the rules. The arguments of an example in a sentence, such as `triple(7)`, are not among them."""
    prose = "\n".join([prose_of(evidence.spec), *(requirement.text for requirement in evidence.tests.requirements)])
    return _words(re.sub(r"`[^`\n]*[ (][^`\n]*`", lambda span: _LITERAL.sub("", span[0]), prose).lower())


def _values(node: "Node") -> frozenset[str]:
    found = (code_of(inner) for inner in descendants(node) if inner.type in _VALUES)
    return frozenset(filter(None, (value.replace("\\n", "\n").strip() for value in found)))


def _words(text: str) -> frozenset[str]:
    return frozenset(_WORD.findall(text))


def _answers_as_literals(examples: list[Example], spec: str, sources: dict[str, str], old: dict[str, str]) -> set[str]:
    """The examples' answers, if each is a new literal along with its input. This needs no parser for the language."""
    prose, new = prose_of(spec), Counter[str]()
    for path, text in sources.items():
        new += Counter(literals(path, text)) - Counter(literals(path, old.get(path, "")))
    lines = {line.strip() for literal in new for line in literal.split("\n")}
    words = {word for literal in new for word in literal.split()}
    computed: set[str] = set()
    for command in (command for example in examples for command in example):
        answers = [line.strip() for line in command.stdout.split("\n") if line.strip() and line.strip() not in prose]
        inputs = {w for word in words_of(command.line) if word not in prose for w in word.replace("\\n", " ").split()}
        inputs -= {"python", "python3", "printf", "echo", "|"}
        inputs = {word for word in inputs if not (word.endswith(".py") or _OPTION.fullmatch(word))}
        if answers and inputs:
            if not lines.issuperset(answers):
                return set()
            computed.update(answers if inputs & words else ())
    return set() if _is_in_a_table(computed, spec, sources) else computed


def _is_in_a_table(answers: set[str], spec: str, sources: dict[str, str]) -> bool:
    """A real table goes on beyond the examples, on the line of an answer or on lines of the same shape."""
    shapes: dict[str, set[str]] = {}
    for line in (line for text in sources.values() for line in text.split("\n")):
        shape = re.sub(r"[\s,]", "", _LITERAL.sub("", line))
        shapes.setdefault(shape, set()).update(literal.strip("'\"") for literal in _LITERAL.findall(line))
    others = {entry for entries in shapes.values() if entries & answers for entry in entries if entry not in spec}
    return len(others) >= _FEWEST_OTHER_VALUES
