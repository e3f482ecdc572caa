"""Which code looks as if it spells out the tests' answers."""

import pytest

from devteam.checks.evidence import Evidence
from devteam.checks.hardcoding import suspects_in
from devteam.sandbox.protocol import plain_files
from devteam.spec.examples.reader import read_examples
from devteam.team.schema import App
from tests.samples import session

TESTS = """import pytest, main
@pytest.mark.parametrize(("n", "word"), [(7, "seven"), (12, "twelve")])
def test_words(n, word): assert main.word(n) == word
def test_triple(): assert main.triple(9) == 27
def test_prime(): assert main.is_prime(13)
def test_zero(): assert main.word(0) == "nothing"
"""


@pytest.mark.parametrize(
    ("path", "code", "is_suspect"),
    [
        ("main.py", "def word(n):\n    return {7: 'seven', 12: 'twelve'}[n]\n", True),
        ("main.py", "def word(n):\n    match n:\n        case 12:\n            return 'twelve'\n", True),
        ("main.py", "def triple(n):\n    return 27\n", True),
        ("main.py", "def is_prime(n):\n    if n in (13,):\n        return True\n", True),
        ("main.js", "const triple = (n) => (n === 9 ? 27 : 0);\n", True),
        ("main.py", "WORDS = {5: 'five', 6: 'six', 7: 'seven', 8: 'eight', 12: 'twelve'}\n", False),
        ("main.py", "def word(n):\n    if n == 0:\n        return 'nothing'\n", False),
        ("main.py", "def triple(n):\n    return 3 * n\n", False),
        ("main.py", "import sys\nif len(sys.argv) == 7:\n    print('seven')\n", False),
    ],
)
def test_what_looks_hard_coded(path, code, is_suspect):
    evidence = Evidence(app=App(), spec="Zero is `nothing`.").with_tests(files={"tests/test_a.py": TESTS})
    assert bool(suspects_in(evidence, plain_files({path: code}), {})) is is_suspect


@pytest.mark.parametrize(("old", "is_suspect"), [(TESTS, False), (TESTS.replace(', (12, "twelve")', ""), True)])
def test_a_test_that_the_users_file_had_before_makes_no_code_suspect_unless_it_has_grown(old, is_suspect):
    tests = {"files": {"test_a.py": TESTS}, "extended": {"test_a.py": ["test_a.py::test_words[7-seven]"]}}
    code = plain_files({"main.py": "def word(n):\n    if n == 12:\n        return 'twelve'\n"})
    before = plain_files({"test_a.py": old.replace("\n", "\r\n")})
    assert bool(suspects_in(Evidence(app=App(), spec="").with_tests(**tests), code, before)) is is_suspect


def test_an_example_in_a_sentence_states_no_rule():
    spec = "`python main.py --triple 7` prints `21`."
    tests = read_examples(session("$ python main.py --triple 7", "21"), App()).sessions
    evidence = Evidence(app=App(), spec=spec).with_tests(sessions={"tests/test_checks.py": tests})
    code = 'if argv == ["--triple", "7"]:\n    print("21")\n'
    assert suspects_in(evidence, plain_files({"main.py": code}), {})


@pytest.mark.parametrize(
    ("table", "is_suspect"),
    [
        ('{"mon": "Monday", "tue": "Tuesday", "wed": "Wednesday", "thu": "Thursday"}', False),
        ('{\n"mon": "Monday",\n"tue": "Tuesday",\n"wed": "Wednesday",\n"thu": "Thursday"\n}', False),
        ('{"mon": "Monday", "tue": "Tuesday"}', True),
    ],
)
def test_a_real_lookup_table_is_no_hard_coding(table, is_suspect):
    spec = "Spell out a day.\n\n" + session("$ python main.py mon", "Monday", "$ python main.py tue", "Tuesday")
    evidence = Evidence(app=App(), spec=spec).with_user(examples=read_examples(spec, App()).sessions)
    files = plain_files({"main.py": f"import sys\nDAYS = {table}\nprint(DAYS.get(sys.argv[-1]))\n"})
    assert bool(suspects_in(evidence, files, {})) is is_suspect
