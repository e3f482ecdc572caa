"""Whether a request asks for new behaviour."""

import pytest

from devteam.spec.request_kind import kind_of_request

KEEPING = """Refactor price() to use a lookup table.
Fix the typo in the README.
Fix typos in docs/usage.md
Document the --json flag.
Add docstrings to the public functions.
Add type hints to shop.py.
Extract the rounding into a helper function, and update the docs.
Rename the variable n to count.
Split shop.py into two modules.
Upgrade requests to 2.32.
Remove the unused imports.
Use pathlib in place of os.path, without changing behaviour.
Replace the loop with a comprehension. Behaviour must stay the same.
Please speed up `parse()`.
Add tests for the parser.
Explain the discount in README.md.
In guide.rst, say under Usage that tides also takes a day.
Rename the variable n to count in shop.py.
Fix the ruff warnings.
Refactor price(). It is too long.
docs: say how to install it"""
ADDING = """Add a discount argument.
Add a discount argument, and document it in the README.
Add a --json flag without changing existing behaviour.
Refactor price() so that it also takes a discount.
Refactor the parser and add support for comments.
Update the README. Then fix the crash on empty input.
Rename the --raw flag to --plain.
Split the bill evenly between guests.
Extract the domain from each URL.
Move the cursor to the end of the line.
Add comments to posts.
Add a docs command.
Print the README when --help is given.
The total is wrong for ten items.
Members pay 1 less. Other behaviour must stay the same.
Ajoute une remise.
Bump the default timeout to 30 seconds.
Upgrade gold customers to 15% discount.
Document upload crashes on empty files.
Document titles are cut off after 20 characters.
Merge function drops the last row.
Simplify the shipping logic: orders over 50 ship free.
Rewrite parse() to ignore blank lines.
Update the README and the CLI to use --name instead of --user.
Refactor price() to round half up.
Add tests for negative counts; they currently crash.
Add a changelog generator.
Fix the docstring parser.
Tidy up the output: no trailing commas.
Rename the --user flag to --name in cli.py.
Move overdue tasks to the top in list_tasks().
Refactor price(). Orders of ten or more get 1 off.
Refactor price() to use a 10% discount.
Bump VAT to 0.21
Speed up the ball after each hit.
Simplify price() by dropping the weekend surcharge.
Remove unused code and sort the output by name."""


@pytest.mark.parametrize("text", KEEPING.split("\n"))
def test_a_request_that_keeps_behaviour(text):
    assert kind_of_request(text) == "same-behaviour"


@pytest.mark.parametrize("text", ADDING.split("\n"))
def test_any_other_request_is_for_new_behaviour(text):
    assert kind_of_request(text) == "new-behaviour"
