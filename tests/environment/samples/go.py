from tests.environment.samples import Sample

CODE = "package calc\n\nfunc Double(n int) int { return 2 * n }\n"
TEST = """package calc

import "testing"

func TestDouble(t *testing.T) {
\tif got := Double(2); got != 4 {
\t\tt.Errorf("got %d", got)
\t}
}
"""
SAMPLE = Sample(
    {"go.mod": "module example.test/calc\n\ngo 1.24\n", "calc.go": CODE, "calc_test.go": TEST},
    TEST.replace("TestDouble", "TestNew").replace("!= 4", "!= 5"),
)
