"""Inputs are read from tests and documentation, and varied, without running anything."""

import ast
import random
import re
from concurrent.futures import ThreadPoolExecutor

import pytest

from devteam.checks.comparison.changed_code import changed_code
from devteam.checks.comparison.commands import SHELL, Commands, varied_command
from devteam.checks.comparison.counters import with_counters
from devteam.checks.comparison.direct_calls import direct_calls, exported_names
from devteam.checks.comparison.found import Probe
from devteam.checks.comparison.patterns import text_like
from devteam.checks.comparison.program import Program, Scope
from devteam.checks.comparison.python_inputs import inputs_in_documentation, inputs_in_tests
from devteam.checks.comparison.script_inputs import inputs_in_script_tests
from devteam.checks.comparison.seeds import Seeds, inputs_of
from devteam.checks.comparison.shrinking import joined_cuts, smaller_versions
from devteam.checks.comparison.signatures import Signatures
from devteam.checks.comparison.variation import Variation
from devteam.checks.evidence import Evidence
from devteam.sandbox.protocol import File, plain_files
from devteam.spec.sessions import programs_of
from devteam.team.schema import App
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
        (
            "def test_a():\n    n = 2\n    unused(n)\n    assert os.environ == {}\n",
            ["unused(2)", "unused(2)\nos.environ"],
        ),
    ],
    ids=["variables", "parameters", "errors", "loop", "long string", "fixture and sequence", "class", "shared value"],
)
def test_a_python_test_gives_an_input_for_each_value_that_it_checks(test, inputs):
    assert [program.short_form for program in from_tests(test)] == inputs
    assert [program.short_form for program in from_tests(test.replace("\n", "\r\n"))] == inputs


def test_the_inputs_of_new_tests_come_first_even_from_the_end_of_a_file():
    old = HEADER + "".join(f"def test_{number}():\n    assert price({number})\n" for number in range(30))
    base = plain_files({"shop.py": "def price(count):\n    return count\n", "tests/test_shop.py": old})
    new = {"shop.py": "def price(count):\n    return 2 * count\n"}
    head = base | plain_files(new | {"tests/test_shop.py": f"{old}def test_new():\n    assert price(777)\n"})
    changed, evidence = changed_code(base, head, ["shop.py"]), Evidence(app=App(), spec="")
    seeds = Seeds(changed, ["shop.py"], Signatures(head), base, head, evidence).read(deadline=float("inf"))
    assert seeds[0].short_form == "price(777)"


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
    assert called(new) == ["price(3)"]


def called(new):
    base, head = plain_files({"shop.py": OLD}), plain_files({"shop.py": new})
    return [one.short_form for one in direct_calls(changes(new), Signatures(head), base, head, "")]


def test_an_argument_of_a_class_of_the_projects_is_constructed():
    new = f"{OLD}class Item:\n    def __init__(self, name: str): ...\ndef tax(item: Item | None):\n    return 1\n"
    assert 'tax(Item("a b"))' in called(new)


def test_a_helper_that_a_refactor_extracts_is_no_new_behaviour():
    new = OLD.replace('return "many"', "return many()") + 'def many():\n    return "many"\n'
    assert called(new) == ["price(3)"]


def test_a_name_that_a_package_no_longer_exports_is_an_input():
    base, head = (plain_files({"shop/__init__.py": f"from .core import {names}\n"}) for names in ("a, b as c", "a"))
    programs = exported_names(changed_code(base, head, ["shop/__init__.py"]), base, head, "")
    assert [one.snippet for one in programs] == ["from shop import c\n\nprint(repr(c))\n"]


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


@pytest.mark.parametrize(
    "pattern",
    [r"(?<=\d),(?=\d{3})", r"^(?P<n>[A-Z]{2}|x+)-(?:\w\.)?[^a-z]*$", r"(?i)\bv\d+(?!z)\s[\]x]{1,2}?", r"a\d|\(b\w\)"],
)
def test_most_texts_that_are_made_from_a_pattern_match_it(pattern):
    chance = random.Random(0)
    assert sum(bool(re.search(pattern, text_like(pattern, chance))) for _ in range(100)) > 60


@pytest.mark.parametrize("pattern", ["((((a{999}){999}){999}){999}){999}", "(((", ")*[z-a]\\", "+[[a]{0}"])
def test_a_huge_or_broken_pattern_gives_a_short_text(pattern):
    assert len(text_like(pattern, random.Random(0))) <= 60


def test_variations_hold_texts_that_only_the_old_or_the_new_pattern_matches():
    old, new = (f'import re\nCOMMA = re.compile(r"(?<=\\d),(?=\\d{more})")\n' for more in ("", "{3}"))
    base, head = plain_files({"shop.py": old}), plain_files({"shop.py": new})
    seed = Program('_show_(slug("tea"))', Scope(".py"))
    variation = Variation(changed_code(base, head, ["shop.py"]), Signatures(head), [seed])
    assert sum(bool(re.search(r"\d,\d(?!\d\d)", variation.of(seed).body)) for _ in range(200)) > 10


def test_smaller_versions_lose_a_statement_or_an_item():
    program = Program("a = [1, 2]\nb.c()\n_show_(f(a, k=1))", Scope(".py"))
    smaller = {one.short_form for one in smaller_versions(program)}
    assert {
        "a = [1, 2]\nf(a, k=1)",
        "a = [2]\nb.c()\nf(a, k=1)",
        "a = [1, 2]\nb.c()\nf(a)",
        "b.c()\nf([1, 2], k=1)",
    } <= smaller


def test_cuts_that_each_kept_a_difference_are_tried_together():
    program = Program('a.b()\n_show_(f("teapots", 1, k=2))', Scope(".py"))
    versions = {one.short_form: edit for one, edit in smaller_versions(program, {"teapot"}).items()}
    cuts = [versions[form] for form in ('f("teapots", 1, k=2)', 'a.b()\nf("teapot", 1, k=2)', 'a.b()\nf("teapots", 1)')]
    assert 'f("teapot", 1)' in [one.short_form for one in joined_cuts(program, cuts)]


@pytest.mark.parametrize(
    ("language", "code", "inputs"),
    [
        (
            "python",
            "from shop import *\nprint(repr(price(1)))\nprint(price(2), price(3))",
            {"price(1)", "(price(2), price(3))"},
        ),
        ("py", "import shop\nc = shop.Cart()\nprint(c.pop())\nprint(c.size)", {"c = shop.Cart()\nc.pop()\nc.size"}),
        ("js", 'const { price } = require("./shop");\nconsole.log(price(1));', {"price(1)"}),
        ("console", "$ shop add tea\n$ shop list", {"shop add tea\nshop list"}),
    ],
)
def test_each_value_that_a_probe_prints_is_an_input(language, code, inputs):
    assert inputs <= {one.short_form for one in inputs_of(Probe(language=language, code=code))}


def test_a_probe_that_shows_nothing_or_cannot_run_gives_no_input():
    assert not inputs_of(Probe(language="python", code="import shop")) + inputs_of(Probe(language="ruby", code="p 1"))


def test_supertests_expectations_are_left_out_of_a_request():
    test = 'it("a", () => { return request(app).get("/a").expect(200).expect(/x/, done); });'
    [program] = inputs_in_script_tests("test/a.test.js", f'const app = require("../app");\n{test}', "")
    assert program.short_form == 'request(app).get("/a")'


@pytest.mark.parametrize(
    ("files", "page", "commands"),
    [
        (
            {"main.py": ""},
            "$ pip install x\n$ echo a > in\n$ python main.py in\n1\n$ ls",
            ["echo a > in\npython main.py in"],
        ),
        (
            {"cli.js": "", "package.json": '{"name": "@a/shop", "bin": "cli.js"}'},
            "# Buy.\necho 1 | shop -n 2",
            ["echo 1 | node cli.js -n 2"],
        ),
        ({"go.mod": "module x.y/shop/v2\n", "main.go": "package main\nfunc main() {}"}, "$ ./shop 3", ["go run . 3"]),
        (
            {"Cargo.toml": '[package]\nname = "shop"', "src/main.rs": ""},
            "shop 3",
            ["cargo run --quiet --bin shop -- 3"],
        ),
        ({"shop.rb": "", "tests/test_a.py": ""}, "$ python tests/test_a.py\n$ ruby shop.rb 3", ["ruby shop.rb 3"]),
    ],
    ids=["python", "node", "go", "rust", "ruby"],
)
def test_the_commands_of_a_page_that_run_the_project_are_inputs(files, page, commands):
    files = plain_files(files | {"README.md": f"```sh\n{page}\n```\n".replace("\n", "\r\n")})
    found = [one.body for one in Commands(files, "", Evidence(app=App(), spec="")).inputs()]
    assert found[: len(commands)] == commands


def test_a_varied_command_keeps_its_program_and_stays_one_command():
    seed, chance = Program("python main.py --size=3 'a b' > out", SHELL), random.Random(0)
    lines = {varied_command(seed, chance, ["--all"], lambda text: f"{text}; rm $x").body for _ in range(200)}
    assert all(list(programs_of(line)) == ["python"] and "main.py" in line and "> out" in line for line in lines)
    assert {"python main.py '--size=3; rm $x' 'a b' > out", "python main.py --size=3 'a b' > out --all"} <= lines


def test_counters_keep_a_script_valid_and_its_lines_in_place():
    code = b"class A extends B {\n  constructor() { super(); if (a) b(); else for (;;) break; }\n}\n"
    code += b"const f = (x) => ({ x })\n"
    counted = with_counters("a.ts", File(code)).data
    assert (counted.count(b"\n"), counted.count(b"__devteam"), tree_of("a.ts", counted).has_error) == (4, 6, False)
    assert b"{ super();" in counted


@pytest.mark.parametrize("path", ["/", "~", "a/../.."])
def test_a_varied_command_gets_no_path_outside_the_project(path):
    seed, chance = Program("shop clear old", SHELL), random.Random(0)
    assert not any(path in varied_command(seed, chance, [], lambda _: path).body for _ in range(20))


def test_threads_can_parse_side_by_side():
    with ThreadPoolExecutor(4) as threads:
        trees = list(threads.map(tree_of, ["a.py"] * 8, [b"x = 1\n" * 20_000] * 8))
    assert [tree.child_count for tree in trees] == [20_000] * 8
