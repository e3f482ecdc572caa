"""Which code a role with tools is shown first."""

import pytest

from devteam.agent.survey import Clues, Survey, parts_of_file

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
    ],
)
def test_the_function_that_a_request_is_about_is_shown_whole_and_little_else(request_, wanted):
    text = shown(request_)
    assert wanted in text and "CHANGES" not in text and "other_17" not in text


@pytest.mark.parametrize("clue", ["changed", "read"])
def test_a_function_that_was_changed_or_read_is_shown(clue):
    line = SHOP.split("\n").index("    return value + 17") + 1
    assert "def other_17" in shown("Make it right.", **{clue: {"shop.py": {line}}})


def test_a_long_function_that_is_only_guessed_at_is_listed_and_not_shown():
    long = "def weigh(basket):\n" + "    basket.parcels += 1\n" * 70
    text = Survey({"shop.py": FILLER + long}, Clues("The parcels are too many.")).contents(9_000)
    assert "shop.py:161-231 weigh" in text and "+= 1" not in text


def test_the_callers_of_a_shown_function_are_listed_without_its_tests():
    texts = TEXTS | {"tax.py": "RATE = 1\n" * 70 + "OWED = other_31(2)\n", "test_tax.py": "assert other_31(3)\n"}
    text = Survey(texts, Clues("other_31() is off by one.")).contents(2_000)
    assert "tax.py:71: OWED = other_31(2)" in text and "other_31(3)" not in text


def test_a_tester_gets_the_start_of_the_nearest_test_file_and_its_nearest_test():
    text = shown("Cart.total rounds down.", with_tests=True)
    assert "from shop import Cart" in text and "def test_total" in text
    assert "test_total" not in shown("Cart.total rounds down.")


@pytest.mark.parametrize("text", [SHOP, SHOP.replace("\n", "\r\n"), "def long():\n" + "    x = 1\n" * 400])
def test_a_files_parts_hold_each_of_its_lines_once(text):
    lines = [line for part in parts_of_file("shop.py", text) for line in part.text.split("\n")]
    assert list(filter(None, lines)) == list(filter(None, text.splitlines()))
