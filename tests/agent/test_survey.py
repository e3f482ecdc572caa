"""Which code a role with tools is shown first."""

import pytest

from devteam.agent.parts import parts_of_file
from devteam.agent.survey import Clues, Survey

FILLER = "".join(f"def other_{number}(value):\n    return value + {number}\n\n\n" for number in range(40))
SHOP = f"""import math

{FILLER}class Cart:
    @property
    def total(self):
        return math.floor(self.amount)

    def empty(self):
        raise ValueError("nothing is in the basket")


class Invoice:
    def total(self):
        return 0
"""
TESTS = "from shop import Cart\n\n" + FILLER.replace("other_", "test_") + "def test_total():\n    assert Cart().total\n"
TEXTS = {
    "shop.py": SHOP,
    "tests/test_shop.py": TESTS,
    "CHANGES.md": "Cart total rounding\n" * 50,
    "tax.py": "RATE = 1\n",
}


def shown(words, with_tests=False, limit=2_000, **lines):
    return Survey(TEXTS, Clues(words, **lines)).contents(limit, with_tests=with_tests)


@pytest.mark.parametrize(
    ("request_", "wanted"),
    [
        ("Cart.total rounds down.", "    @property\n    def total(self):\n        return math.floor"),
        ("I get 'nothing is in the basket' for no reason.", "def empty"),
        ("other_31() is off by one.", "return value + 31"),
        ("The emptiness of a Cart is an error.", "def empty"),
    ],
)
def test_the_function_that_a_request_is_about_is_shown_whole_and_little_else(request_, wanted):
    text = shown(request_)
    assert wanted in text and "CHANGES" not in text and "other_17" not in text


@pytest.mark.parametrize("clue", ["changed", "read"])
def test_a_function_that_was_changed_or_read_is_shown(clue):
    line = SHOP.split("\n").index("    return value + 17") + 1
    assert "def other_17" in shown("Make it right.", **{clue: {"shop.py": {line}}})


def test_a_long_function_that_is_only_the_second_guess_is_listed_and_not_shown():
    first = "def count_parcels(basket):\n    return basket.parcels\n\n\n"
    second = "def weigh_parcels(basket):\n" + "    basket.parcels += basket.weight\n" * 100
    text = Survey({"shop.py": FILLER + first + second}, Clues("The parcels are too many.")).contents(9_000)
    assert "def count_parcels" in text and "shop.py:165-265 weigh_parcels" in text and "+=" not in text


def test_a_function_that_is_named_in_plain_words_beats_one_that_only_mentions_it():
    code = "def report():\n    return [naturalday, 'wrong', 'day']\n\n\ndef naturalday(value):\n    return value\n"
    text = Survey({"days.py": FILLER + code}, Clues("naturalday is wrong")).contents(200)
    assert "def naturalday" in text and "def report" not in text


def test_a_private_helper_on_the_requests_topic_comes_with_its_caller():
    helpers = "def _to_colour(x):\n    return x\n\n\ndef _pad(x):\n    return x\n\n\n"
    code = FILLER + helpers + "def paint(x):\n    return _pad(_to_colour(x))\n"
    text = Survey({"shop.py": code}, Clues("paint() loses the colour.")).contents(2_000)
    assert "def _to_colour" in text and "def _pad" not in text


def test_an_overload_is_never_shown_in_place_of_the_function():
    overload = "    @classmethod\n    @overload\n    def ask(cls): ...\n\n"
    code = f"{FILLER}class Prompt:\n{overload}    @classmethod\n    def ask(cls):\n        return 1\n"
    text = Survey({"shop.py": code}, Clues("Prompt.ask() is wrong.")).contents(2_000)
    assert "return 1" in text and "overload" not in text


def test_the_top_of_the_changelog_is_shown_where_it_is_asked_for():
    texts = TEXTS | {"vendor/CHANGES.md": "Not ours\n"}
    text = Survey(texts, Clues("Cart.total rounds down.")).contents(2_000, with_changelog=True)
    assert text.count("Cart total rounding") == 14 and "Not ours" not in text


def test_a_function_that_the_diff_shows_whole_is_not_shown_again():
    line = SHOP.split("\n").index("    return value + 17") + 1
    changed = {"shop.py": {line}}
    assert "other_17" in shown("Make it right.", changed=changed, in_diff=changed)
    assert "other_17" not in shown("Make it right.", changed=changed, in_diff={"shop.py": {line - 1, line}})


def test_the_callers_of_a_shown_function_are_listed_without_its_tests():
    texts = TEXTS | {"tax.py": "RATE = 1\n" * 70 + "OWED = other_31(2)\n", "test_tax.py": "assert other_31(3)\n"}
    text = Survey(texts, Clues("other_31() is off by one.")).contents(2_000)
    assert "tax.py:71: OWED = other_31(2)" in text and "other_31(3)" not in text


def test_a_tester_gets_the_start_of_the_nearest_test_file_and_its_nearest_test():
    text = shown("Cart.total rounds down.", with_tests=True)
    assert "from shop import Cart" in text and "def test_total" in text
    assert "test_total" not in shown("Cart.total rounds down.")


def test_a_tester_gets_all_the_imports_of_the_file_that_is_named_for_the_topic():
    imports = "".join(f"import module_{number}\n" for number in range(25))
    texts = {"shop.py": SHOP, "tests/test_basics.py": TESTS, "tests/test_rounding.py": imports + TESTS}
    text = Survey(texts, Clues("Cart.total rounds down, and rounding up is right.")).contents(4_000, with_tests=True)
    assert "import module_0" in text and "from shop import Cart" in text and "test_basics" not in text


def test_a_part_is_titled_by_its_own_class_and_function():
    classes = "class Tea:\n    price = 3\n\n\nclass Coffee:\n    price = 4\n\n\n"
    parts = parts_of_file("shop.py", classes + "def long():\n" + "    x = 1\n" * 140)
    assert [part.title for part in parts] == ["Tea", "Coffee", *["long"] * 5]


@pytest.mark.parametrize("text", [SHOP, SHOP.replace("\n", "\r\n"), "def long():\n" + "    x = 1\n" * 400])
def test_a_files_parts_hold_each_of_its_lines_once(text):
    lines = [line for part in parts_of_file("shop.py", text) for line in part.text.split("\n")]
    assert list(filter(None, lines)) == list(filter(None, text.splitlines()))
