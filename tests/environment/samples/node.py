from tests.environment.samples import Sample
from tests.projects import NODE_TEST, SCRIPT, package_json

SAMPLE = Sample(
    {"package.json": package_json(), "index.js": SCRIPT, "test/calc.test.js": NODE_TEST},
    NODE_TEST.replace("(2), 4", "(2), 5"),
)
