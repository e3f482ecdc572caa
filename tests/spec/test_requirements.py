"""Which parts of a request a requirement must quote."""

import pytest

from devteam.spec.requirements import unquoted_sentences


@pytest.mark.parametrize("sample", ["    total = price(10, 2, 3)\n    print(total)", ">>> price(10, 2, 3)\n1 2 3"])
def test_a_code_sample_without_a_fence_is_no_sentence(sample):
    request = f"The price is wrong.\n\n{sample}\n\n    - It must round up (always)."
    assert unquoted_sentences(request, []) == ["The price is wrong.", "It must round up (always)."]
