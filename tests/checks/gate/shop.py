"""A small project with a passing test, and the ways in which these tests change it."""

import devteam
from tests.samples import DISCOUNT_CHECK, DISCOUNTED, NEW_TEST, REQUEST, SHOP, commit, file, git

STEADY = "from shop import price\n\ndef test_one():\n    assert price(1) == 3\n"
PROJECT = {"shop.py": SHOP, "tests/test_shop.py": STEADY}
# Each start of pytest takes a second, so these serve where the project's tests and the tester are beside the point.
UNTESTED = {"shop.py": SHOP}
SOLO = {"team": "solo", "checks": [DISCOUNT_CHECK]}


def change(model, app, code=DISCOUNTED, files=PROJECT, request=REQUEST, tests=NEW_TEST, **options):
    """`code` and `tests` are each a file's text, or any scripted reply."""

    def reply(given, name):
        return file(given, name) if isinstance(given, str) and given.endswith("\n") and "```" not in given else given

    commit(app, {path: text for path, text in files.items() if text is not None})
    model.play(write_tests=reply(tests, "tests/test_new.py"), code=reply(code, "shop.py"), fix=reply(code, "shop.py"))
    return devteam.change(app, request, **options)


def has_landed(app):
    return git(app, "log", "-1", "--format=%ce") == "devteam@devteam.invalid"


def failing(result):
    return [check for check in result.checks if not check.passed]


def all_prompts(model):
    return "\n".join(request.text for request in model.requests)
