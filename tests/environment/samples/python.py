from tests.environment.samples import Sample
from tests.projects import CODE, PLAIN_TEST

SAMPLE = Sample({"calc.py": CODE, "tests/test_calc.py": PLAIN_TEST}, PLAIN_TEST.replace("== 4", "== 5"))
