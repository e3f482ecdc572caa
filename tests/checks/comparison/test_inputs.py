"""Inputs are read from tests and documentation, and varied, without running anything."""

import ast

import pytest

from devteam.checks.comparison.changed_code import changed_code
from devteam.checks.comparison.counters import with_counters
from devteam.checks.comparison.program import Program, Scope
from devteam.checks.comparison.python_inputs import inputs_in_documentation, inputs_in_tests
from devteam.checks.comparison.script_inputs import inputs_in_script_tests
from devteam.checks.comparison.signatures import Signatures, direct_calls
from devteam.checks.comparison.variation import Variation, smaller_versions
from devteam.sandbox.protocol import File, plain_files
from devteam.workspace.source import tree_of

HEADER = "import pytest\nfrom shop import Cart, price, unused\n"
CONFTEST = (
    "import pytest\nfrom shop import Cart\n\n@pytest.fixture\ndef cart():\n    made = Cart('tea')\n    yield made\n"
)


def from_tests(text):
    files = plain_files({"tests/test_shop.py": HEADER + text, "tests/conftest.py": CONFTEST})
    return list(dict.fromkeys(inputs_in_tests("tests/test_shop.py", files, "")))


@pytest.mark.parametrize(
    ("test", "inputs"),
    [
        ("def test_a():\n    n = 2\n    total = price(n)\n    assert total == 6\n", ["price(2)"]),
        (
            "@pytest.mark.parametrize('args, want', [([1, 2], 3), pytest.param((0,), 0, id='x')])\n"
            "def test_a(args, want):\n    assert price(*args) == want\n",
            ["price(1, 2)", "price(0)"],
        ),
        (
            "def test_a():\n    with pytest.raises(ValueError):\n        price(-1)\n    assert price(1)\n",
            ["price(-1)", "price(1)"],
        ),
        ("def test_a():\n    for n in (1, 2):\n        assert price(n) > 0\n", ["for n in (1, 2):\n    price(n)"]),
        ('def test_a():\n    assert price(  # Why.\n        """a\nb""",\n    ) == 1\n', ["price('a\\nb')"]),
        (
            "def test_a(cart):\n    other = Cart('x')\n    cart.add(2)\n    assert cart.total() == 6\n",
            ["Cart('tea').add(2)", "cart = Cart('tea')\ncart.add(2)\ncart.total()"],
        ),
        (
            "class TestA:\n    def setUp(self):\n        self.a, self.n = Cart(), 1\n        self.b = Cart(2)\n"
            "    def test_a(self):\n        self.assertEqual(self.b.total(), 0)\n",
            ["Cart(2).total()"],
        ),
    ],
    ids=["variables", "parameters", "errors", "loop", "long string", "fixture and sequence", "class"],
)
def test_a_python_test_gives_an_input_for_each_value_that_it_checks(test, inputs):
    assert [program.short_form for program in from_tests(test)] == inputs
    assert [program.short_form for program in from_tests(test.replace("\n", "\r\n"))] == inputs


def test_a_snippet_has_only_the_imports_and_helpers_that_it_needs():
    helpers = "RATE = 3\nIDLE = 4\ndef twice(n):\n    return price(n * RATE)\n"
    [program] = from_tests(f"{helpers}def test_a():\n    assert twice(1) == 6\n")
    assert program.snippet == (
        "from shop import price\nRATE = 3\ndef twice(n):\n    return price(n * RATE)\n\nprint(repr(twice(1)))\n"
    )


def test_a_web_apps_routes_come_with_the_app():
    routes = "app = Cart()\n@app.route('/')\ndef index():\n    return 'hi'\n"
    [program] = from_tests(f"{routes}def test_a():\n    assert app.get('/').text == 'hi'\n")
    assert "def index" in program.preamble


@pytest.mark.parametrize(
    ("path", "text"),
    [
        ("src/shop/tax.py", 'def net(n):\n    """\n    >>> net(2)\n    1\n    """\n'),
        ("README.md", "```python\nfrom shop.tax import net\nnet(2)\n```\n"),
        ("README.rst", ">>> from shop.tax import net\n>>> net(2)\n1\n"),
    ],
)
def test_examples_in_documentation_are_inputs(path, text):
    assert [one.snippet for one in inputs_in_documentation(path, text, "")] == [
        "from shop.tax import net\n\nprint(repr(net(2)))\n"
    ]


@pytest.mark.parametrize(
    ("test", "inputs"),
    [
        ('it("a", () => { const n = 2; expect(price(n)).toBe(6); });', ["price(2)"]),
        ('test("a", (t) => { t.is(price(1), 3); assert.throws(() => price(-1)); });', ["price(1)", "price(-1)"]),
        ('it.each([[1, 3], [2, 6]])("a", (n: number, want) => expect(price(n)).toBe(want));', ["price(1)", "price(2)"]),
        (
            'describe("a", () => { let c; beforeEach(() => { c = price(); }); '
            'it("b", () => { expect(c.sum()).toBe(0); }); });',
            ["let c;\nc = price();\nc.sum()"],
        ),
    ],
)
def test_a_script_test_gives_inputs_that_import_from_the_projects_folder(test, inputs):
    text = f'import {{ it }} from "vitest";\nimport {{ price, unused }} from "../src/shop";\n{test}'
    programs = list(inputs_in_script_tests("web/test/shop.test.ts", text, "web"))
    assert [program.short_form for program in programs] == inputs
    assert {program.preamble for program in programs} == {'import { price } from "./src/shop";'}


OLD = '''LIMIT = 10

def price(count: int, *, label: str = "tea"):
    """The price."""
    if count < LIMIT:
        return f"{label}: {count}"
    elif count > 99:
        raise ValueError
    return "many"

def _hidden(n):
    return n
'''


def changes(new):
    return changed_code(plain_files({"shop.py": OLD}), plain_files({"shop.py": new}), ["shop.py"])


@pytest.mark.parametrize(
    ("old", "new", "triggers"),
    [
        ('"many"', '"lots"', {9: {9}}),
        ("> 99", "> 98", {7: {7}}),
        ("= 10", "= 12", {1: {5}}),
        ('"tea"', '"chai"', {3: set(range(4, 10))}),
        ("The price.", "A price.", {}),
        ("    if count", "    # Few.\n    if count", {}),
        ("    elif count > 99:\n        raise ValueError\n", "", {7: {7}, 8: {8}}),
    ],
)
def test_a_changed_line_is_reached_where_it_takes_effect(old, new, triggers):
    assert {one.line: one.triggers for one in changes(OLD.replace(old, new)).targets if one.is_counted} == triggers


def test_a_changed_public_function_is_called_by_its_hints_and_a_private_one_is_not():
    new = OLD.replace("many", "lots").replace("return n", "return -n")
    assert [one.short_form for one in direct_calls(changes(new), plain_files({"shop.py": new}), "")] == ["price(3)"]


def test_variations_use_the_diffs_literals_and_the_functions_keywords_and_repeat_exactly():
    new = OLD.replace("count > 99", 'count > 777 or label == "x|y"')

    def varied():
        seed = Program("_show_(price(3))", Scope(".py"))
        variation = Variation(changes(new), Signatures(plain_files({"shop.py": new})), [seed])
        return [variation.of(seed).body for _ in range(600)]

    bodies = varied()
    assert all(ast.parse(body) for body in bodies)
    assert all(any(part in body for body in bodies) for part in ("(778", "(777", 'label="x|y"'))
    assert bodies == varied()


def test_smaller_versions_lose_a_statement_or_an_item():
    program = Program("a = [1, 2]\nb.c()\n_show_(f(a, k=1))", Scope(".py"))
    smaller = {one.short_form for one in smaller_versions(program)}
    assert {
        "a = [1, 2]\nf(a, k=1)",
        "a = [2]\nb.c()\nf(a, k=1)",
        "a = [1, 2]\nb.c()\nf(a)",
        "b.c()\nf([1, 2], k=1)",
    } <= smaller


def test_counters_keep_a_script_valid_and_its_lines_in_place():
    code = b"class A extends B {\n  constructor() { super(); if (a) b(); else for (;;) break; }\n}\n"
    code += b"const f = (x) => ({ x })\n"
    counted = with_counters("a.ts", File(code)).data
    assert (counted.count(b"\n"), counted.count(b"__devteam"), tree_of("a.ts", counted).has_error) == (4, 5, False)
    assert b"{ super();" in counted
