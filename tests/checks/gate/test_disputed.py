"""After a dispute, the tests that remain must still show the change."""

import pytest

from tests.checks.gate.shop import UNTESTED, change
from tests.samples import SHOP, ruling

pytestmark = pytest.mark.runs_pytest

REQUEST = "Add bulk(count), which takes 1 off the price of ten or more."
BULK = SHOP + "\n\ndef bulk(count):\n    return 3 * count - ({} if count >= 10 else 0)\n"
TESTS = "import shop\n\ndef test_kept():\n    assert {}\n\ndef test_disputed():\n    assert {}\n"


@pytest.mark.parametrize(
    ("rebate", "kept", "disputed", "verdict"),
    [
        (2, "callable(shop.bulk)", "shop.bulk(10) == 29", "failed"),
        (2, "isinstance(shop.bulk(10), int)", "shop.bulk(10) == 29", "failed"),
        (1, "shop.bulk(10) == 29", "shop.bulk(9) == 26", "passed"),
    ],
    ids=["runs nothing", "compares no value", "a right change"],
)
def test_what_remains_after_a_dispute_must_notice_wrong_code(model, app, rebate, kept, disputed, verdict):
    model.play(dispute=ruling("takes 1 off the price of ten or more"))
    result = change(model, app, BULK.format(rebate), UNTESTED, REQUEST, TESTS.format(kept, disputed))
    assert (result.verdict, len(result.disputed)) == (verdict, 1)
