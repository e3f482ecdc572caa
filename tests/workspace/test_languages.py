"""How Go, Rust and Java are read: their tests, planted bugs, proofs and disputes. No compiler runs here."""

import pytest

from devteam.checks.disputed_tests import with_skips
from devteam.checks.evidence import Evidence
from devteam.checks.hardcoding import suspects_in
from devteam.checks.mutation.mutants import mutants_in
from devteam.checks.outcomes import CheckOutcome
from devteam.environment.conventions import conventions_of
from devteam.environment.detect import detect
from devteam.reviewing import proofs
from devteam.reviewing.expectations import expectation_in
from devteam.sandbox.protocol import plain_files
from devteam.spec.requirements import traces_in
from devteam.team.schema import App
from devteam.workspace.inline_tests import inline_tests, without_inline_tests
from devteam.workspace.paths import is_runnable_test, is_secret_path, is_test_path, unused_path
from devteam.workspace.source import defined_names, documentation, tree_of, without_comments

GO = """package shop

import "errors"

// Price is the total, less a tenth from ten items on.
func (c *Cart) Price(count int) (int, error) {
\tif count < 0 {
\t\treturn 0, errors.New("negative")
\t}
\t// A remark.
\tc.last = count
\tc.calls++
\treturn min(count, 9) * c.each, nil
}
"""
RUST = """/// The total.
///
/// ```
/// assert_eq!(shop::price(1), Ok(5));
/// ```
///
/// ```text
/// Only a picture.
/// ```
pub(crate) fn price(count: i32) -> Result<i32, String> {
    if count < 0 {
        return Err(negative());
    }
    Ok(count.min(9) * 5)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn two_cost_ten() {
        assert!(price(2) == Ok(10));
        let unused = 3 + 4;
    }
}
"""
JAVA = """package shop;

public class Cart {
    /** The total. */
    @Deprecated(since = "2")
    public static List<Integer> price(int count) {
        if (count < 0) throw new IllegalArgumentException(name.trim());
        this.last = count;
        return List.of(Math.min(count, 9) * 5);
    }
}
"""
SOURCES = {"shop.go": GO, "src/lib.rs": RUST, "Cart.java": JAVA}


def planted(path, changed=None):
    data = SOURCES[path].encode()
    bugs = mutants_in(path, data, changed)
    versions = [data[: bug.start] + bug.text.encode() + data[bug.end :] for bug in bugs]
    assert not any(tree_of(path, version).has_error for version in versions)
    return {bug.change for bug in bugs}


@pytest.mark.parametrize(
    ("path", "expected"),
    [
        (
            "shop.go",
            ["`count < 0` becomes `count <= 0`", "`c.last = count` is removed", "`c.calls++` becomes `c.calls--`"],
        ),
        ("shop.go", ["`min(count, 9)` becomes `max(count, 9)`", "`count < 0` becomes `false && (count < 0)`"]),
        ("src/lib.rs", ["`count.min(9)` becomes `count.max(9)`", "`count.min(9) * 5` becomes `count.min(9) / 5`"]),
        ("Cart.java", ["`name.trim()` becomes `name`", "`this.last = count;` is removed"]),
        ("Cart.java", ["`Math.min(count, 9)` becomes `Math.max(count, 9)`", "`(count, 9)` becomes `(count, 10)`"]),
    ],
)
def test_bugs_are_planted_and_the_code_still_parses(path, expected):
    assert set(expected) <= planted(path)


def test_changed_lines_also_lose_their_errors_and_texts():
    assert '`return 0, errors.New("negative")` becomes `return 0, nil`' in planted("shop.go", [8])
    assert any("negativeXX" in change for change in planted("shop.go", [8]))
    assert planted("src/lib.rs", [12]) == {"`return Err(negative());` is removed"}
    assert planted("shop.go", [3]) == planted("Cart.java", [5]) == set()


def test_rusts_inline_tests_get_no_bugs_and_are_told_from_the_code():
    assert not any("3 + 4" in change for change in planted("src/lib.rs"))
    assert without_inline_tests("src/lib.rs", RUST).rstrip().endswith("* 5)\n}")
    test, doctest = inline_tests("src/lib.rs", RUST)
    assert (test.startswith("#[test] fn two_cost_ten()"), doctest) == (True, "assert_eq!(shop::price(1), Ok(5));")


@pytest.mark.parametrize(
    ("old", "new", "is_kept"),
    [
        ("* 5", "* 6", True),
        ("use super::*;", "use super::price;\n    #[test]\n    fn more() {}", True),
        ("Only a picture", "A picture", True),
        ("Ok(10)", "Ok(12)", False),
        ("#[test]", "#[test]\n    #[should_panic]", False),
        ("Ok(5)", "Ok(6)", False),
    ],
)
def test_only_an_edit_to_an_inline_test_loses_one(old, new, is_kept):
    before, after = (set(inline_tests("src/lib.rs", text)) for text in (RUST, RUST.replace(old, new)))
    assert (before <= after) == is_kept


@pytest.mark.parametrize("path", SOURCES)
def test_names_documentation_and_comments_are_found(path):
    text = SOURCES[path]
    documented = " ".join(documentation(path, text))
    assert "price" in [name.lower() for name in defined_names(text)]
    assert "total" in documented and "remark" not in documented
    assert without_comments(path, text) == without_comments(path, text.replace("total", "sum"))


@pytest.mark.parametrize(
    ("path", "is_test", "is_runnable"),
    [
        ("cart_test.go", True, True),
        ("test_helpers.go", True, False),
        ("crate/tests/cart.rs", True, True),
        ("tests/common/mod.rs", True, False),
        ("src/test/java/shop/CartTest.java", True, True),
        ("src/main/java/shop/SpeedTest.java", False, False),
    ],
)
def test_a_test_file_is_one_that_its_runner_would_run(path, is_test, is_runnable):
    assert (is_test_path(path), is_runnable_test(path)) == (is_test, is_runnable)
    assert is_runnable_test(unused_path(path, {path})) == is_runnable


@pytest.mark.parametrize(
    ("language", "code", "folder"),
    [
        ("Go", "internal/cart/cart.go", "internal/cart"),
        ("Rust", "crates/cart/src/price/mod.rs", "crates/cart/tests"),
        ("Java", "cart/src/main/java/shop/Cart.java", "cart/src/test/java/shop"),
    ],
)
def test_a_new_test_goes_where_it_can_reach_its_code(language, code, folder):
    texts = dict.fromkeys([code, "other/a_test.go", "src/test/ATest.java"], "")
    files = plain_files(texts | {"crates/cart/Cargo.toml": '[package]\nname = "cart"\n'})
    assert conventions_of(detect(files, ""), files, language, code).folder == folder


@pytest.mark.parametrize(
    ("path", "test", "expression"),
    [
        (
            "a_test.go",
            'func TestA(t *testing.T) {\n\tn := 2\n\tif got := F(n); got != 10 {\n\t\tt.Fatal("")\n\t}\n}',
            "got := F(n); got",
        ),
        ("a_test.go", "func TestA(t *testing.T) {\n\tn := 2\n\tassert.Equal(t, 10, F(n))\n}", "F(n)"),
        ("a.rs", '#[test]\nfn a() {\n    let n = 2;\n    assert_eq!(f(n, 1), 10, "why");\n}', "f(n, 1)"),
        ("ATest.java", "class ATest {\n void a() {\n  int n = 2;\n  Assert.assertEquals(10, f(n));\n }\n}", "f(n)"),
    ],
)
def test_a_proofs_question_is_split_from_its_answer(path, test, expression):
    expectation = expectation_in(path, test, "")
    assert (expectation.expression, expectation.expected) == (expression, "10")
    assert "2" in expectation.setup and "10" not in expectation.setup


@pytest.mark.parametrize(
    ("path", "output", "has_crashed"),
    [
        ("shop.go", "panic: runtime error: index out of range\n\tshop.go:8", True),
        ("shop.go", "panic: runtime error: index out of range\n\tshop_test.go:8", False),
        ("src/lib.rs", "panicked at src/lib.rs:3:5:\nattempt to subtract with overflow", True),
        ("src/lib.rs", "panicked at src/lib.rs:3:5:\nthe count must be positive", False),
        ("Cart.java", "java.lang.NullPointerException\n\tat shop.Cart.price(Cart.java:7)", True),
        ("Cart.java", "java.lang.IllegalArgumentException\n\tat shop.Cart.price(Cart.java:7)", False),
    ],
)
def test_a_crash_is_an_unmeant_fault_in_the_file_under_review(path, output, has_crashed):
    assert proofs.has_crashed(CheckOutcome("a::b", "test", "b", "failed", output), path) == has_crashed


TABLE = """package shop

func TestPrice(t *testing.T) {
\tfor _, c := range cases {
\t\tt.Run(c.name, func(sub *testing.T) {
\t\t\tcheck(sub, c)
\t\t})
\t}
}
"""


@pytest.mark.parametrize(
    ("path", "text", "name", "mark"),
    [
        ("a_test.go", TABLE, "TestPrice/ten", '\t\t\tif sub.Name() == "TestPrice/ten" {\n\t\t\t\tsub.Skip("disputed'),
        ("a_test.go", TABLE, "TestPrice", '\n\tif t.Name() == "TestPrice" {\n\t\tt.Skip("disputed'),
        ("a.rs", "#[test]\nfn ten() {}\n#[test]\nfn two() {}\n", "ten", '#[test]\n#[ignore = "disputed'),
        ("ATest.java", "import org.junit.Test;\nclass A {\n  @Test void ten() {}\n}", "A.ten", '  @org.junit.Ignore("'),
        ("ATest.java", "import org.junit.jupiter.api.*;\nclass A { void ten(int n) {} }", "ten(int)[2]", ".Disabled("),
    ],
)
def test_a_disputed_test_ships_as_skipped(path, text, name, mark):
    shipped = with_skips(path, text, {name: 'It "must"\n\\u be so.'})
    assert (shipped.count(mark), shipped.count("disputed")) == (1, 1)
    assert not tree_of(path, shipped.encode()).has_error


def test_a_requirement_is_traced_to_tests_of_any_name():
    files = {"tests/a.rs": "#[test]\nfn ten_are_cheaper() {}", "a_test.go": TABLE}
    traces = traces_in("R1: ten_are_cheaper and TestPrice", files)
    assert list(traces) == [("R1", "ten_are_cheaper"), ("R1", "TestPrice")]


@pytest.mark.parametrize(
    ("path", "code", "test_path", "test"),
    [
        (
            "a.go",
            "func F(n int) int { if n == 17 { return 153 }; return n }",
            "a_test.go",
            "func TestF() { eq(F(17), 153) }",
        ),
        (
            "a.rs",
            "fn f(n: i32) -> i32 { match n { 17 => 153, _ => n } }",
            "tests/a.rs",
            "fn a() { assert_eq!(f(17), 153); }",
        ),
        (
            "A.java",
            "class A { int f(int n) { if (n == 17) return 153; return n; } }",
            "ATest.java",
            "class T { void a() { eq(153, f(17)); } }",
        ),
    ],
)
def test_code_that_spells_out_a_tests_answer_is_suspect(path, code, test_path, test):
    evidence = Evidence(app=App(), spec="Give the triangular number.").with_tests(files={test_path: test})
    assert suspects_in(evidence, plain_files({path: code}), {})
    assert not suspects_in(evidence, plain_files({path: code.replace("153", "n")}), {})


def test_a_fixture_may_be_named_like_a_file_of_secrets():
    paths = ["fixtures/plain.env", "fixtures/prod.env", "fixtures/.env", "deploy/plain.env"]
    assert list(map(is_secret_path, paths)) == [False, True, True, True]


def test_a_test_that_the_users_file_had_before_makes_no_code_suspect():
    code = plain_files({"a.go": "func F(n int) int { if n == 17 { return 153 }; return n }"})
    tests = {"files": {"a_test.go": "func TestF() { eq(F(17), 153) }"}, "extended": {"a_test.go": ["a_test.go::TestF"]}}
    assert not suspects_in(Evidence(app=App(), spec="").with_tests(**tests), code, plain_files(tests["files"]))


def test_a_packages_own_test_module_is_code():
    paths = ("src/shop/test.py", "src/shop/tests.py", "src/shop/tests/test.py", "test.py")
    assert [is_test_path(path) for path in paths] == [False, True, True, True]
