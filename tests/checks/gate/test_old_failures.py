"""A test that fails for devteam and passes for the user guards nothing."""

import hashlib

import pytest

import devteam
from tests.checks.gate.shop import PROJECT, SOLO, STEADY, change
from tests.projects import use_index, wheel, with_branch
from tests.samples import SHOP, commit, git
from tests.scripted import use

pytestmark = pytest.mark.runs_pytest

BROKEN = {"shop.py": SHOP.replace("3 *", "4 *")}
READS = "import shop\n\ndef test_data():\n    assert open('data/{}', 'rb').read() == {!r} % shop.price(1)\n"


def review(app, **options):
    return devteam.review(app, base="main", **options)


@pytest.mark.parametrize(("is_fetched", "exit_code"), [(True, 1), (False, 3)])
def test_tests_see_what_git_lfs_holds(model, app, is_fetched, exit_code):
    digest = hashlib.sha256(b"3").hexdigest()
    pointer = f"version https://git-lfs.github.com/spec/v1\noid sha256:{digest}\nsize 1\n"
    files = {"shop.py": SHOP, ".gitattributes": "*.bin filter=lfs\n", "data/price.bin": pointer}
    with_branch(app, files | {"test_data.py": READS.format("price.bin", b"%d"), "test_a.py": "def test_a(): 0"}, BROKEN)
    if is_fetched:
        (store := app / ".git/lfs/objects" / digest[:2] / digest[2:4]).mkdir(parents=True)
        (store / digest).write_bytes(b"3")
    assert review(app).exit_code == exit_code


CRLF = {".gitattributes": "*.csv text eol=crlf\n", "data/price.csv": "price\n3\n"}


def test_tests_see_line_endings_as_a_checkout_has_them(model, app):
    tests = {"test_data.py": READS.format("price.csv", b"price\r\n%d\r\n"), "test_a.py": "def test_a(): 0"}
    assert review(with_branch(app, {"shop.py": SHOP} | CRLF | tests, BROKEN)).exit_code == 1


def test_a_file_that_a_command_edits_is_stored_as_git_would(model, app):
    run = "printf '9\\r\\n' >> data/price.csv; echo 'price = lambda n: 3 * n - (n > 9)' >> shop.py"
    change(model, app, [use(("run", {"command": run})), "Done."], {"shop.py": SHOP} | CRLF, **SOLO)
    assert (git(app, "cat-file", "-s", "HEAD:data/price.csv"), git(app, "status", "--porcelain")) == ("10", "")


def test_constraints_hold(model, app, tmp_path, monkeypatch):
    (index := tmp_path / "index").mkdir()
    wheel(index, "rates", "1.0")
    wheel(index, "rates", "2.0")
    use_index(index, monkeypatch)
    files = {"requirements.txt": "-c constraints.txt\nrates\n", "constraints.txt": "rates<2\nunused==1\n"}
    files |= {"tests/test_shop.py": f"import rates\n{STEADY}    assert rates.VERSION == '1.0'\n"}
    assert review(with_branch(app, PROJECT | files | {"test_a.py": "def test_a(): 0"}, BROKEN)).exit_code == 1


@pytest.mark.download
def test_a_test_that_passes_on_a_plugins_second_try_has_passed(model, app):
    test = "import pytest, shop\ntries = []\n\n@pytest.mark.flaky(reruns=1)\ndef test_twice():\n"
    test += "    tries.append(1)\n    assert tries[1:] and shop.price(1) == 3\n\ndef test_a(): 0\n"
    files = {"shop.py": SHOP, "test_twice.py": test, "requirements-test.txt": "pytest-rerunfailures\n"}
    assert review(with_branch(app, files, BROKEN)).exit_code == 1


def test_a_failure_that_the_sandbox_is_likely_to_cause_has_not_run(model, app):
    files = {"test_own.py": "def test_own():\n    open('local.cfg')\n", ".gitignore": "local.cfg\n", "local.cfg": ""}
    result = change(model, app, files=PROJECT | files, **SOLO)
    assert (result.exit_code, [entry.path for entry in result.not_run], model.requests) == (3, ["test_own.py"], [])


def test_a_true_old_failure_is_counted_with_its_cause(model, app):
    files = PROJECT | {"test_old.py": "def test_old():\n    raise ValueError('long broken')\n"}
    reviewed = review(with_branch(app, files, {"notes.txt": "A note.\n"}))
    for result in (reviewed, change(model, app, files=files, **SOLO)):
        assert (result.exit_code, "test_old (ValueError: long broken)" in result.reason) == (0, True)


JUNIT = """echo '<testsuite><testcase classname="Old" name="old"><failure/></testcase>' > report.xml
echo '<testcase classname="Other" name="other"/>' >> report.xml
python -c 'import shop' && [ -f tests/shop.t ] && echo '<testcase classname="shop" name="prices"/>' >> report.xml
echo '</testsuite>' >> report.xml; exit 1
"""


@pytest.mark.parametrize(("edit", "exit_code"), [({"shop.py": "def broken(:\n"}, 1), ({"tests/shop.t": None}, 0)])
def test_a_test_that_drops_out_of_a_report_blocks_unless_the_change_removes_it(model, app, edit, exit_code):
    with_branch(app, {"shop.py": SHOP, "run.sh": JUNIT, "tests/shop.t": "prices\n"}, edit)
    result = review(app, test_command="sh run.sh")
    assert (result.exit_code, len(result.findings)) == (exit_code, 1)


@pytest.mark.parametrize(
    ("files", "edit"),
    [
        ({"Shop.cs": "class Shop {}\n", "Checks.cs": "class Checks { [Fact] void A() {} }"}, "Shop.cs"),
        ({"mix.exs": "", "checks.exs": "use ExUnit.Case\n", "lib/shop.ex": ""}, "lib/shop.ex"),
    ],
    ids=["dotnet", "elixir"],
)
def test_tests_that_no_runner_is_known_for_stop_a_review(model, app, files, edit):
    assert review(with_branch(app, files, {edit: "does not compile\n"})).exit_code == 3


@pytest.mark.parametrize(
    "files", [{"shop.py": SHOP}, PROJECT | {"devteam.toml": "strength_seconds = 0.01\n"}], ids=["no tests", "too slow"]
)
def test_a_strict_review_fails_if_the_tests_strength_is_not_measured(model, app, files):
    with_branch(app, files, {"shop.py": SHOP.replace("3 * count", "count * 3")})
    assert (review(app).exit_code, review(app, strict=True).exit_code) == (0, 1)


def test_a_review_of_work_that_is_all_uncommitted_is_refused(model, app, cli):
    commit(app, PROJECT)
    (app / "report.json").write_text("")
    assert cli("review", app, "--base", "HEAD").code == 0
    (app / "shop.py").write_text(BROKEN["shop.py"])
    git(app, "add", "shop.py")
    ran = cli("review", app, "--base", "HEAD")
    assert (ran.code, "uncommitted" in ran.err) == (2, True)
