"""Evidence is whatever the tests really use, and only the user accepts an edit to it."""

import pytest

import devteam
from devteam.checks.edited_evidence import _Usage
from devteam.checks.runners.results import TestRun
from devteam.core.errors import UnusableReply
from devteam.sandbox.protocol import Outcome, plain_files
from devteam.workspace.check_inputs import changes_test_settings
from devteam.workspace.policy import refuse_weakening
from tests.checks.gate.shop import PROJECT, change, has_landed
from tests.projects import NODE_TEST, SCRIPT, package_json, with_branch
from tests.samples import SHOP, file, session
from tests.scripted import use

pytestmark = pytest.mark.runs_pytest

REQUEST = "Raise the price to 4."
RAISED = SHOP.replace("3 * count", "4 * count")
OPTIONS = {"team": "solo", "checks": ['python -c "import shop; assert shop.price(5) == 20"'], "request": REQUEST}
DOCUMENTED = SHOP.replace("(count):\n", '(count):\n    """\n    >>> price(1)\n    3\n    """\n')
READS = (
    "import pathlib, shop\n\ndef test_golden():\n"
    "    [path] = pathlib.Path(__file__).parents[1].glob('*/*.expected')\n"
    "    assert str(shop.price(1)) == path.read_text().strip()\n"
)
CHECK = "import shop\n\ndef test_one():\n    assert shop.price(1) == 3\n"
NAMED = {"pytest.ini": "[pytest]\npython_files = check_*.py\n", "shop.py": SHOP}
HELPED = "import shop, wanted\n\ndef test_one():\n    assert shop.price(1) == wanted.ONE\n"
GOLDEN = {"shop.py": SHOP, "tests/test_golden.py": READS, "fixtures/price.expected": "3\n"}
DOCTESTS = {"shop.py": DOCUMENTED, "pytest.ini": "[pytest]\naddopts = --doctest-modules\n"}


def edit(path, old, new):
    return ("edit", {"path": path, "old": old, "new": new})


CASES = {
    "expected output": (GOLDEN, edit("fixtures/price.expected", "3", "4")),
    "doctest": (DOCTESTS, edit("shop.py", "    3\n", "    4\n")),
    "named by python_files": (NAMED | {"checks/check_shop.py": CHECK}, edit("checks/check_shop.py", "== 3", "> 0")),
    "doctest that a test runs": (
        {
            "shop.py": DOCUMENTED,
            "test_docs.py": "import doctest, shop\ndef test_a(): assert not doctest.testmod(shop)[0]",
        },
        edit("shop.py", "    3\n", "    4\n"),
    ),
    "fewer cases": (
        {"shop.py": SHOP, "cases.txt": "0\n1\n", "test_a.py": "def test_a(): assert '0' in open('cases.txt').read()"},
        edit("cases.txt", "1\n", ""),
    ),
    "table at the root": (
        {"shop.py": SHOP, "test_shop.py": HELPED, "wanted.py": "ONE = 3\n"},
        edit("wanted.py", "3", "4"),
    ),
    "helper": (
        NAMED | {"checks/check_shop.py": HELPED, "checks/wanted.py": "ONE = 3\n"},
        edit("checks/wanted.py", "3", "4"),
    ),
}


@pytest.mark.parametrize("case", CASES)
def test_an_edit_to_evidence_waits_for_the_user(model, app, case):
    files, call = CASES[case]
    result = change(model, app, [use(edit("shop.py", "3 * count", "4 * count"), call), "Done."], files, **OPTIONS)
    assert (result.verdict, has_landed(app)) == ("failed", False)
    assert call[1]["path"] in result.proposed_tests.diff
    if case in ("expected output", "doctest"):  # Accepting differs only in whether the file also holds code.
        assert (devteam.resume(app, accept_tests=True).verdict, has_landed(app)) == ("passed", True)


def test_the_tester_can_update_a_doctest_that_the_programmer_calls_outdated(model, app):
    model.play(update_tests=[use(edit("shop.py", "    3\n", "    4\n")), "Updated."])
    code = file(DOCUMENTED.replace("3 * count", "4 * count"), "shop.py") + "OUTDATED: the doctest has the old price"
    tests = "from shop import price\n\ndef test_five():\n    assert price(5) == 20\n"
    result = change(model, app, code, DOCTESTS, REQUEST, tests)
    assert (result.verdict, "+    4" in result.proposed_tests.diff) == ("failed", True)


def test_the_apps_own_data_and_documents_are_no_evidence(model, app):
    code = "import json\n\n\ndef price(count):\n    return json.load(open('rates.json'))['{}'] * count\n"
    test = "import shop\n\ndef test_some():\n    assert shop.price(1) > 0 and 'Shop' in open('README.md').read()\n"
    files = {"shop.py": code.format("tea"), "rates.json": '{"tea": 3}\n', "README.md": "# Shop\n"}
    calls = [
        edit("shop.py", "'tea'", "'cup'"),
        edit("rates.json", '"tea": 3', '"cup": 4'),
        edit("README.md", "p", "p 4"),
    ]
    result = change(model, app, [use(*calls), "Done."], PROJECT | files | {"tests/test_shop.py": test}, **OPTIONS)
    assert (result.verdict, result.proposed_tests) == ("passed", None)


BESIDE = {"package.json": package_json(), "src/index.test.js": NODE_TEST.replace("../", "./")}
BESIDE |= {"src/index.js": "const lang = 'en';\nexports.double = (n) => require(`../locales/${lang}.json`).f * n;\n"}


def test_code_beside_its_test_and_data_that_it_loads_are_no_evidence(model, app, docker):
    calls = [edit("locales/en.json", '"f"', '"factor"'), edit("src/index.js", ".f ", ".factor ")]
    files, request = BESIDE | {"locales/en.json": '{"f": 2}\n'}, "Rename the key, without changing behaviour."
    assert change(model, app, [use(*calls), "Done."], files, request, team="solo", sandbox=docker).verdict == "passed"


def test_a_tester_cannot_replace_the_users_table_by_adding_lines():
    before = "CASES = [1]\n\ndef test_all():\n    assert CASES\n"
    refuse_weakening("test_a.py", before, f"{before}\nMORE = [2]\n")
    with pytest.raises(UnusableReply):
        refuse_weakening("test_a.py", before, f"{before}\nCASES = [2]\n")


@pytest.mark.parametrize(
    ("old", "grown", "others"),
    [
        (
            "from shop import a",
            "from shop import a, b",
            ["from shop import b", "from shop import a, b as a", "from fake import a"],
        ),
        ('import { a } from "./a";', 'import { b, a } from "./a";', ['import { a, b } from "./fake";']),
        ("from shop import a", "from shop import (\n    a,\n    b,\n)", ["from shop import (\n    a,\n    b as a,\n)"]),
        ('import { a } from "./a";', 'import {\n  b,\n  a,\n} from "./a";', ['import {\n  b,\n} from "./a";']),
    ],
)
def test_a_tester_may_add_a_name_to_an_import(old, grown, others):
    refuse_weakening("a.test", f"{old}\n", f"{grown}\n")
    for other in others:
        with pytest.raises(UnusableReply):
            refuse_weakening("a.test", f"{old}\n", f"{other}\n")


def test_the_input_of_the_users_example_is_evidence(model, app):
    files = {"main.py": "import sys\nprint(open(sys.argv[1]).read().strip())\n", "order.txt": "3\n"}
    request = "Double the order.\n\n" + session("$ python main.py order.txt", "6")
    result = change(model, app, [use(edit("order.txt", "3", "6")), "Done."], files, request, team="solo")
    assert (result.verdict, "order.txt" in result.proposed_tests.diff) == ("failed", True)


EXPECTING = {"shop.py": SHOP, "wanted.py": "ONE = 3\n", "test_shop.py": HELPED}


@pytest.mark.parametrize(("files", "path"), [(GOLDEN, "fixtures/price.expected"), (EXPECTING, "wanted.py")])
def test_a_review_does_not_mend_a_regression_by_editing_what_the_test_expects(model, app, files, path):
    with_branch(app, files, {"shop.py": RAISED})
    model.play(fix=[use(edit(path, "3", "4")), "Done."])
    assert (devteam.review(app, base="main", fix=True).exit_code, (app / path).read_text()) == (1, files[path])


def test_the_expected_output_of_the_users_check_is_evidence(model, app):
    files = {"main.py": "print(3)\n", "want.txt": "4\n"}
    calls = [use(edit("main.py", "3", "5"), edit("want.txt", "4", "5")), "Done."]
    check = 'test "$(python main.py)" = "$(cat want.txt)"'
    result = change(model, app, calls, files, REQUEST, team="solo", checks=[check])
    assert (result.verdict, "want.txt" in result.proposed_tests.diff) == ("failed", True)


def test_a_test_command_in_the_makefile_is_evidence(model, app):
    files = {"shop.py": SHOP, "Makefile": "test:\n\tpytest\n\tpython smoke.py\n"}
    calls = [use(edit("shop.py", "3 *", "4 *"), edit("Makefile", "\tpython smoke.py\n", "")), "Done."]
    assert "-\tpython smoke.py" in change(model, app, calls, files, **OPTIONS).proposed_tests.diff


def test_a_schema_and_a_module_of_constants_are_no_evidence(model, app):
    test = "import shop\n\ndef test_some():\n    assert shop.price(1) and 'orders' in open('schema.sql').read()\n"
    code = "from rates import (\n    RATE,\n)\n" + SHOP.replace("3 *", "RATE *")
    files = {"shop.py": code, "rates.py": "RATE = 3\n", "schema.sql": "CREATE TABLE orders (a);\n", "test_a.py": test}
    calls = [use(("run", {"command": "sed -i 's/RATE/UNIT/; s/= 3/= 4/; s/(a)/(b)/' shop.py rates.py schema.sql"})), ""]
    assert change(model, app, calls, files, **OPTIONS).verdict == "passed"


@pytest.mark.parametrize(
    ("after", "is_changed"), [("{ test: { retry: 3 } }", True), ("{ test: {}, base: '/' }", False)]
)
def test_vitests_settings_in_vites_file_are_evidence(after, is_changed):
    versions = [plain_files({"vite.config.js": f"export default {text};"}) for text in ("{ test: {} }", after)]
    assert changes_test_settings("vite.config.js", *versions) is is_changed


def test_a_script_that_the_test_command_runs_is_evidence(model, app, docker):
    smoke = "require('assert').equal(require('./index.js').double(3), 6);\n"
    files = {"index.js": SCRIPT, "test/a.test.js": NODE_TEST.replace("(2), 4", "(0), 0"), "smoke.js": smoke}
    files["package.json"] = package_json("node --test && node smoke.js")
    calls = [use(edit("index.js", "2 *", "3 *"), edit("smoke.js", "6", "9")), "Done."]
    result = change(model, app, calls, files, "Refactor double().", team="solo", sandbox=docker)
    assert (result.verdict, "smoke.js" in result.proposed_tests.diff) == ("failed", True)


@pytest.mark.parametrize(("test", "is_helper"), [("tests/test_price_list.py", False), ("tests/test_other.py", True)])
def test_a_module_that_has_tests_of_its_name_is_no_helper_of_tests(test, is_helper):
    files = plain_files({"price_list.py": "def check(total):\n    assert total\n", test: "import price_list\n"})
    assert _Usage(TestRun(Outcome(0, "", "")), files).may_be_read_by_tests("price_list.py") is is_helper
