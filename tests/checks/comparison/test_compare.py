"""`devteam compare` on small projects, in a real sandbox."""

import pytest

import devteam
from tests.projects import package_json
from tests.samples import commit, git

SHOP = """import random, tempfile, time, uuid
from datetime import datetime

def price(count: int) -> int:
    return 3 * count

def ranked(names: list[str]):
    return sorted(names)

def receipt(names: list[str]):
    return [", ".join(set(names)), random.random(), uuid.uuid4().hex]

def stamp():
    return datetime.now(), time.time(), tempfile.mkdtemp(), object(), {"a", "b", "c"}

class Cart:
    def __init__(self):
        self._items = []

    def add(self, name):
        self._items.append(name)

    def total(self):
        return price(len(self._items))

def _unused(n):
    return n
"""
TESTS = """from shop import Cart, price, ranked, receipt

def test_price():
    assert price(2) == 6

def test_names():
    names = ["b", "a", "c", "d", "e"]
    assert ranked(names)[0] == "a" and receipt(names)

def test_cart():
    cart = Cart()
    cart.add("tea")
    assert cart.total() == 3
"""


pytestmark = pytest.mark.usefixtures("few_inputs")


@pytest.fixture
def compare(app, usual_sandbox):
    def run(files, edits, **options):
        commit(app, {"devteam.toml": "compare_seconds = 300\n", **files})
        for path, (old, new) in edits.items():
            assert old in files[path]
            (app / path).write_text(files[path].replace(old, new))
        return devteam.compare(app, uncommitted=True, **{"sandbox": usual_sandbox, **options})

    return run


@pytest.fixture
def shop(compare):
    return lambda old, new: compare({"shop.py": SHOP, "tests/test_shop.py": TESTS}, {"shop.py": (old, new)})


@pytest.mark.parametrize("member", ["def __getattr__(self, name): return None", "def __repr__(self): raise KeyError"])
def test_an_input_counts_even_if_its_objects_cannot_be_described(compare, member):
    code = f"class Item:\n    {member}\n\ndef _items(price):\n    item = Item()\n"
    code += "    item.price = price + 1\n    return [item]\n"
    test = "from shop import _items\n\ndef test_it():\n    items = _items(1)\n"
    test += "    assert [item.price for item in items] == [2]\n"
    result = compare({"shop.py": code, "test_shop.py": test}, {"shop.py": ("price + 1", "price + 2")})
    assert result.exit_code == 1


def test_a_difference_that_no_test_shows_is_found_with_its_line_and_a_snippet(shop):
    result = shop("return 3 * count", "if count == 144:\n        raise KeyError\n    return 3 * count")
    [found] = result.differences
    assert (result.exit_code, found.path, found.line) == (1, "shop.py", 6)
    assert (found.input, found.before, found.after) == ("price(144)", "432", "raises KeyError")
    assert found.snippet == "from shop import price\n\nprint(repr(price(144)))\n"
    assert (result.compared.lines_reached, result.compared.lines_changed) == (2, 2)


@pytest.mark.parametrize(
    ("old", "new", "shown"),
    [
        ("return sorted(names)", "names.sort()\n    return names", "names afterwards"),
        ("return sorted(names)", "print(names)\n    return sorted(names)", "output"),
        ("self._items.append(name)", "self._items = list({*self._items, name})", "3"),
        ("return 3 * count", "while count == 77:\n        pass\n    return 3 * count", "does not end"),
    ],
    ids=["a changed argument", "output", "a sequence of calls", "a hang"],
)
def test_more_than_the_result_is_observed(shop, monkeypatch, old, new, shown):
    if "_items" in old:  # Only about one variation in 400 repeats the call.
        monkeypatch.setattr("devteam.checks.comparison.search._MOST_INPUTS", 5_000)
    assert any(found.after.startswith(shown) for found in shop(old, new).differences)


def test_time_chance_addresses_sets_and_temporary_paths_are_no_difference(shop):
    old = SHOP[SHOP.index('    return [", "') : SHOP.index("class Cart")]
    new = old.replace("set(names)", "{*names[::-1]}").replace("random.random()", "1 - random.random()")
    result = shop(old, new.replace('{"a", "b", "c"}', '{"c", "b", "a"}'))
    assert (result.exit_code, result.differences, result.compared.lines_reached) == (0, [], 2)


def test_a_fixtures_copy_of_the_project_is_no_difference(compare):
    test = """\
import calc, pathlib, pytest

@pytest.fixture
def folder(tmp_path):
    target = tmp_path / "calc.py"
    target.write_bytes(pathlib.Path("calc.py").read_bytes())
    return target.parent

def test_it(folder):
    assert calc.double(len(list(folder.iterdir()))) == 2
"""
    files = {"calc.py": "def double(n):\n    return 2 * n\n", "test_calc.py": test}
    result = compare(files, {"calc.py": ("2 * n", "n * 2")})
    assert (result.compared.lines_reached, [one for one in result.differences if "files" in one.after]) == (1, [])


def test_noise_does_not_crowd_a_real_difference_out(compare):
    code = "import time\n\ndef stamp(n: int):\n    return time.perf_counter_ns() if n != 123456 else n\n"
    [found] = compare({"stamps.py": code}, {"stamps.py": ("else n", "else n + 1")}).differences
    assert (found.input, found.after) == ("stamp(123456)", "123457")


def test_a_character_that_the_change_spells_as_an_escape_is_tried(compare):
    code = "def tidy(text: str):\n    return text\n"
    found = compare(
        {"texts.py": code}, {"texts.py": ("return text", r'return text.removeprefix("\u200e")')}
    ).differences
    assert r"\u200e" in found[0].before


def test_a_pipe_that_an_input_leaves_behind_holds_no_command_up(compare):
    test = "import os, main\n\ndef test_it():\n    assert os.mkfifo(os.environ['HOME'] + '/pipe') is None\n"
    files = {
        "main.py": "if __name__ == '__main__':\n    print(1)\n",
        "test_it.py": test,
        "README.md": page("python main.py"),
    }
    assert [one.after for one in compare(files, {"main.py": ("1", "2")}).differences] == ["prints '2\\n'"]


def test_typescript_may_pass_on_a_type_as_if_it_were_a_value(compare, docker):
    code = 'import { Count } from "./types.js";\nexport { Count };\n'
    code += "export function price(n: Count) {\n  return 3 * n;\n}\n"
    files = {"package.json": package_json(), "types.ts": "export type Count = number;\n", "shop.ts": code}
    assert compare(files, {"shop.ts": ("3 * n", "4 * n")}, sandbox=docker).exit_code == 1


def test_another_way_to_toss_a_coin_is_no_difference(compare):
    code = "import random\n\ndef toss(sides: int):\n    return random.random() < 0.5\n"
    assert compare({"coin.py": code}, {"coin.py": ("<", ">")}).exit_code == 0


def test_another_error_counts_only_if_the_code_raises_one_of_them_on_purpose(compare):
    code = "def check(n: int):\n    raise ValueError\n\ndef crash(n: int):\n    return n.size\n"
    result = compare({"a.py": code}, {"a.py": (code, code.replace("Value", "Key").replace("n.size", "n[0]"))})
    assert {(one.line, one.is_promised) for one in result.differences} == {(2, True), (5, False)}


@pytest.mark.parametrize(
    ("code", "old", "new", "after"),
    [
        ("def check(n: int):\n    raise ValueError('Too few')\n", "few", "many", "message: Too many"),
        (
            "class Words:\n    def of(self, key: str):\n        return self.table.get(key)\n\n"
            "class Dutch(Words):\n    table = {'day': 'dag'}\n",
            "'dag'",
            "'dag', 'week': 'wk'",
            "'wk'",
        ),
        ("def size(options: dict):\n    return 1\n", "1", "2 if options.get('deep') is True else 1", "2"),
        ("from math import floor as whole\n\ndef size(n: float):\n    return whole(n)\n", "floor", "ceil", "3"),
        (
            "def add(n):\n    return lambda f: lambda x: f(x) + n\n\n@add(1)\ndef size(x: int):\n    return x\n",
            "(1)",
            "(2)",
            "5",
        ),
    ],
    ids=["a message", "inherited data", "an option", "an import", "a decorator"],
)
def test_a_change_that_no_argument_shows_is_found(compare, code, old, new, after):
    files = {"a.py": code, "README.md": "```python\nfrom a import size\nsize(2.5)\n```\n" * ("floor" in code)}
    assert after in [one.after for one in compare(files, {"a.py": (old, new)}).differences]


def test_code_that_cannot_be_imported_is_not_compared_and_the_cause_is_said(compare):
    result = compare({"a.py": "import absent\n\ndef one(n: int):\n    return 1\n"}, {"a.py": ("1", "2")})
    assert (result.exit_code, "No module named 'absent'" in result.reason) == (3, True)


def test_a_change_that_nothing_reaches_is_not_called_the_same(shop):
    result = shop("    return n\n", "    return -n\n")
    assert (result.verdict, result.exit_code, result.compared.unreached) == ("stopped", 3, ["shop.py:27"])


def test_another_language_is_named_and_a_comment_needs_no_comparison(compare, app):
    result = compare({"a.rb": "p 1\n", "shop.py": SHOP}, {"a.rb": ("1", "2")})
    assert (result.exit_code, result.compared.untraced) == (3, ["a.rb"])
    git(app, "checkout", "a.rb")
    (app / "shop.py").write_text(f"# A shop.\n{SHOP}")
    assert devteam.compare(app, uncommitted=True).exit_code == 0


def test_the_command_compares_a_branch_and_leaves_the_tree_alone(app, cli, usual_sandbox):
    commit(app, {"devteam.toml": "compare_seconds = 300\n", "shop.py": SHOP})
    git(app, "switch", "-qc", "feature")
    commit(app, {"shop.py": SHOP.replace("3 * count", "4 * count")})
    (app / "shop.py").write_text("unfinished(")
    ran = cli("compare", app, "--base", "main", "--sandbox", usual_sandbox)
    assert (ran.code, "shop.py:5" in ran.out, (app / "shop.py").read_text()) == (1, True, "unfinished(")
    assert cli("compare", app).code == 2


@pytest.mark.parametrize(
    ("path", "code", "imports"),
    [
        ("src/shop.ts", "export const price = (n: number): number => 3 * n;\n", 'import { price } from "../src/shop";'),
        ("src/shop.js", "exports.price = (n) => 3 * n;\n", 'const { price } = require("../src/shop");'),
    ],
)
def test_scripts_are_compared(compare, docker, path, code, imports):
    test = f'{imports}\ntest("two", () => {{ expect(price(2)).toBe(6); }});\n'
    files = {"package.json": package_json(), path: code, f"test/shop.test{path[-3:]}": test}
    result = compare(files, {path: ("3 * n", "(n === 144 ? 0 : 3 * n)")}, sandbox="docker")
    assert [(one.line, one.input, one.before, one.after) for one in result.differences] == [
        (1, "price(144)", "432", "0")
    ]


def page(*commands):
    return "```console\n" + "".join(f"$ {command}\n" for command in commands) + "```\n"


def test_a_script_is_compared_through_its_commands_and_each_finds_the_files_as_they_were(compare, monkeypatch):
    monkeypatch.setattr("devteam.checks.comparison.search._MOST_INPUTS", 1)
    code = """import sys, time
with open("notes.txt", "a") as notes:
    print(sys.argv[1], file=notes)
print(time.time(), open("notes.txt").read().split())
"""
    files = {
        "main.py": code,
        "notes.txt": "old\n",
        "README.md": page("python main.py coffee") + page("python main.py jam"),
    }
    result = compare(files, {"main.py": (".split()", ".upper().split()")})
    [found] = result.differences
    assert (found.line, found.language, found.snippet) == (4, "sh", "python main.py jam\n")
    assert "['old', 'jam']" in found.before and "['OLD', 'JAM']" in found.after


@pytest.mark.parametrize(("new", "code"), [("echo $((4 * $1))", 1), ('echo "$((3 * $1))"', 0)])
def test_another_language_is_compared_through_commands_and_its_clock_is_no_difference(compare, new, code):
    script = '[ "$1" = now ] && exec date +%s\necho $((3 * $1))\n'
    files = {"shop.sh": script, "README.md": page("sh shop.sh 2") + page("sh shop.sh now")}
    result = compare(files, {"shop.sh": ("echo $((3 * $1))", new)})
    assert (result.exit_code, result.compared.untraced) == (code, ["shop.sh"])
    assert not any("now" in one.input for one in result.differences)


FLASK = """from flask import Flask, request
app = Flask(__name__)

@app.route("/price/<int:count>")
def price(count):
    return {"total": 3 * count, "name": request.args.get("name")}
"""
EXPRESS = """const router = require("express").Router();
router.get("/price/:count", (req, res) => {
  res.json({ total: 3 * req.params.count });
});
module.exports = router;
"""


@pytest.mark.download
@pytest.mark.parametrize(
    ("path", "files"),
    [
        ("web.py", {"web.py": FLASK, "requirements.txt": "flask\n"}),
        ("web.js", {"web.js": EXPRESS, "package.json": package_json(dependencies={"express": "5.1.0"})}),
    ],
    ids=["flask", "express"],
)
def test_a_handler_that_no_test_visits_gets_requests(compare, docker, path, files):
    [found, *_] = compare(files, {path: ("3 *", "4 *")}, sandbox="docker").differences
    assert "/price/3" in found.input and '"total":9' in found.before and '"total":12' in found.after


@pytest.mark.download
def test_djangos_tests_give_inputs_on_a_database_that_each_finds_empty(compare, docker):
    settings = """SECRET_KEY = "x"
INSTALLED_APPS, ROOT_URLCONF = ["shop"], "shop.views"
DATABASES = {"default": {"ENGINE": "django.db.backends.sqlite3", "NAME": "db"}}
"""
    views = """from django.http import HttpResponse
from django.urls import path
from shop.models import Item

def total(request):
    return HttpResponse(str(3 * Item.objects.count()))

urlpatterns = [path("total", total)]
"""
    tests = """from django.test import TestCase
from shop.models import Item

class TotalTests(TestCase):
    @classmethod
    def setUpTestData(cls):
        Item.objects.create()

    def test_total(self):
        self.assertEqual(self.client.get("/total").status_code, 200)
        self.assertEqual(self.client.get("/total").content, b"3")
"""
    files = {
        "manage.py": 'import os, django\nos.environ.setdefault("DJANGO_SETTINGS_MODULE", "shop.settings")\n',
        "requirements.txt": "django\n",
        "shop/__init__.py": "",
        "shop/models.py": "from django.db import models\n\nclass Item(models.Model):\n    pass\n",
        "shop/settings.py": settings,
        "shop/views.py": views,
        "shop/tests.py": tests,
    }
    result = compare(files, {"shop/views.py": ("3 *", "4 *")}, sandbox="docker")
    assert any(
        (one.before, one.after) == ("b'3'", "b'4'") and "django.setup()" in one.snippet for one in result.differences
    )


def test_a_key_that_a_test_spells_out_is_in_no_snippet(compare, monkeypatch):
    key = "sk-" + "a1B2c3D4" * 5
    monkeypatch.setenv("OPENAI_API_KEY", key)
    monkeypatch.setattr("devteam.checks.comparison.search._MOST_INPUTS", 1)
    test = f"import a\nKEY = '{key}'\ndef test_a():\n    assert a._size(KEY)\n"
    result = compare({"a.py": "def _size(key):\n    return 1\n", "test_a.py": test}, {"a.py": ("1", "2")})
    assert result.differences and key not in result.model_dump_json()
