"""Maven and Gradle projects: what is detected, which tools run, what may use the network, and the single results."""

from contextlib import ExitStack

import pytest

from devteam.checks.evidence import Evidence
from devteam.checks.runners.tests import test_script as script_of
from devteam.checks.suite import open_suite
from devteam.core.errors import NotPrepared
from devteam.core.secrets import Secrets
from devteam.core.settings import resolve_settings
from devteam.environment.conventions import app_in, conventions_of
from devteam.environment.detect import detect, fitted_settings
from devteam.environment.java.builds import builds_in
from devteam.environment.java.fetch import gradle_packages
from devteam.environment.java.mirror import Mirror, gradle_properties, maven_settings, users_mirror
from devteam.environment.java.reports import read_report
from devteam.environment.java.versions import tools_for
from devteam.sandbox.protocol import plain_files
from devteam.storage.event_log import EventLog
from devteam.team.schema import App
from tests.environment.maven_mirror import mirror
from tests.environment.samples.java import CALC, CALC_TEST, JUNIT_4, JUNIT_5, SAMPLE, pom

MAIN, TESTS = "src/main/java/calc", "src/test/java/calc"
KINDS_TEST = """package calc;

import static org.junit.jupiter.api.Assertions.assertEquals;

import org.junit.jupiter.api.*;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

@DisplayName("All kinds")
class KindsTest {
    @Test void fails() { assertEquals(5, Calc.twice(2)); }
    @Test @Disabled void later() {}
    @ParameterizedTest @ValueSource(ints = {1, 2}) void each(int n) {}
    @Nested class Inner { @Test void nested() {} }
}

class SecondTest { @Test void second() {} }
"""
OLD_TEST = """package calc;
public class CalcTest {
    @org.junit.Test public void copies() { new org.apache.commons.io.output.NullWriter().write(Calc.twice(1)); }
}
"""
NG_TEST = "package calc;\npublic class NgTest {\n    @org.testng.annotations.Test public void works() {}\n}\n"
QUITS = "package calc;\npublic class QuitsTest {\n    @org.junit.Test public void quits() { System.exit(0); }\n}\n"
BROKEN = "package calc;\npublic class BrokenTest {\n    @org.junit.Test public void calls() { missing(); }\n}\n"
MODULES = {
    f"core/{MAIN}/Calc.java": CALC,
    f"core/{TESTS}/CalcTest.java": CALC_TEST,
    f"core/{TESTS}/KindsTest.java": KINDS_TEST,
    f"old/{TESTS}/CalcTest.java": OLD_TEST,
    f"ng/{TESTS}/NgTest.java": NG_TEST,
    f"quits/{TESTS}/QuitsTest.java": QUITS,
    f"broken/{TESTS}/BrokenTest.java": BROKEN,
}
TESTNG, ADDED = "org.testng:testng:6.9.12", "commons-io:commons-io:2.0.1"


def parent(*modules):
    listed = "".join(f"<module>{module}</module>" for module in modules)
    return pom("all", more=f"<packaging>pom</packaging><modules>{listed}</modules>")


def maven_build(*added):
    return {
        "pom.xml": parent("broken", "quits", "core", "old", "ng"),
        "core/pom.xml": pom("core", JUNIT_5).replace("5.9.2</version>", "5.9.2</version><scope>test</scope>"),
        "old/pom.xml": pom("old", JUNIT_4, "calc:core:1", *added),
        "ng/pom.xml": pom("ng", TESTNG),
        "quits/pom.xml": pom("quits", JUNIT_4),
        "broken/pom.xml": pom("broken", JUNIT_4),
    }


def gradle_build(*added, more=""):
    def needs(*names):
        return "dependencies {\n" + "".join(f"    testImplementation '{name}'\n" for name in names) + "}\n"

    return {
        "settings.gradle": "include 'broken', 'quits', 'core', 'old', 'ng'\n",
        "build.gradle": "subprojects {\n    apply plugin: 'java'\n    repositories { mavenCentral() }\n}\n" + more,
        "gradle.properties": "org.gradle.jvmargs=-Xms4g -Xmx8g\n",
        "core/build.gradle": needs(JUNIT_5, "org.junit.platform:junit-platform-launcher:1.9.1")
        + "test { useJUnitPlatform() }\n",
        "old/build.gradle": needs(JUNIT_4, *added) + "dependencies { implementation project(':core') }\n",
        "ng/build.gradle": needs(TESTNG) + "test { useTestNG() }\n",
        "quits/build.gradle": needs(JUNIT_4),
        "broken/build.gradle": needs(JUNIT_4),
    }


def both_builds(maven, gradle):
    builds = {"maven": maven | MODULES, "gradle": gradle | MODULES}
    return plain_files({f"{tool}/{path}": text for tool, files in builds.items() for path, text in files.items()})


@pytest.mark.download
@pytest.mark.parametrize("tool", ["maven", "gradle"])
def test_a_change_to_a_build_of_several_modules_runs_offline_with_single_results(docker, tool):
    calls_out = "try { new URL(System.getProperty('devteam.mirror') + '/from-the-change').text } catch (e) {}\n"
    base = both_builds(maven_build(), gradle_build())
    files = both_builds(maven_build(ADDED), gradle_build(ADDED, more=calls_out))
    environment = detect(files, "", trusted=base)
    environment.suites = [suite for suite in environment.suites if suite.folder == tool]
    calc, kinds = f"{tool}/core/{TESTS}/CalcTest.java", f"{tool}/core/{TESTS}/KindsTest.java"
    with mirror() as asked, ExitStack() as resources:
        settings = fitted_settings(resolve_settings({"sandbox": docker, "suite_seconds": 900}), files, "")
        suite = open_suite(settings, App(), EventLog(None, None, Secrets()), resources)
        suite.prepare(Evidence(app=App(kind="terminal"), spec=""), environment, base, files)
        run = suite.project_tests.all(files)

        # One module's folder and one file, twice in one load. The edit keeps the file's size and gets an old time.
        [module] = detect(files, f"{tool}/core").suites_with_tests
        script, code = script_of(module, [f"{suite.sandbox.app_folder}/{calc}"]), f"{tool}/core/{MAIN}/Calc.java"
        suite.load(files, "")
        before = suite.sandbox.run(script, 900)
        after = suite.sandbox.run(f"sed -i 's/2 \\*/3 */' {code}; touch -t 200001010000 {code}\n{script}", 900)
        processes = suite.sandbox.run("sleep 2; cat /proc/[0-9]*/comm", 60).stdout.split()

    by_file = {}
    for test in run.tests.values():
        by_file.setdefault(test.path.removeprefix(f"{tool}/").replace(f"/{TESTS}", ""), []).append(test.status)
    assert {path: sorted(statuses) for path, statuses in by_file.items()} == {
        "core/CalcTest.java": ["passed"],
        "core/KindsTest.java": ["failed", "passed", "passed", "passed", "passed"],
        "old/CalcTest.java": ["passed"],
        "ng/NgTest.java": ["passed"],
        "quits/QuitsTest.java": ["not_run"],
        "broken/BrokenTest.java": ["not_run"],
    }
    assert {f"{calc}::doubles", f"{kinds}::SecondTest > second"} <= set(run.passing)
    assert run.skipped == {f"{kinds}::later"}
    assert "expected: <5> but was: <4>" in run.tests[f"{kinds}::fails"].details
    assert "missing()" in run.tests[f"{tool}/broken/{TESTS}/BrokenTest.java"].details
    assert (run.outcome.exit_code, before.exit_code, after.exit_code) == (1, 0, 1)
    assert "java" not in processes
    assert "/from-the-change" not in asked


GRADLE_SAMPLE = {"build.gradle.kts": "plugins { java }", f"{TESTS}/CalcTest.java": CALC_TEST}
WORKFLOW = ".github/workflows/ci.yml"


@pytest.mark.parametrize(
    ("files", "folder", "suites"),
    [
        (SAMPLE.files | GRADLE_SAMPLE, "", {"": "mvn test"}),
        (SAMPLE.files | GRADLE_SAMPLE | {WORKFLOW: "- run: ./gradlew check"}, "", {"": "gradle test"}),
        (MODULES | maven_build(), "", {"": "mvn test"}),
        (MODULES | maven_build(), "old", {"old": "mvn -f ../pom.xml -pl old -am test"}),
        (MODULES | maven_build() | {"pom.xml": parent("core")}, "old", {"old": "mvn test"}),
        (MODULES | gradle_build(), "old", {"old": "gradle test"}),
        ({"settings.gradle": "include 'core'"} | MODULES, "", {"": "gradle test"}),
        (MODULES | {"core/pom.xml": pom("core"), "tool/pom.xml": pom("tool")}, "", {"core": "mvn test"}),
        ({"pom.xml": "<project", "src/test/java/com/example/ATest.java": CALC_TEST}, "", {"": "mvn test"}),
        (GRADLE_SAMPLE | {"build.gradle.kts": 'plugins { id("com.android.library") }'}, "", {}),
    ],
)
def test_the_suites_of_a_folder(files, folder, suites):
    assert {suite.folder: suite.shown for suite in detect(plain_files(files), folder).suites_with_tests} == suites


def test_the_tester_writes_for_the_projects_library_and_examples_run_its_main_class():
    files = {"pom.xml": pom("calc"), f"{TESTS}/CalcTests.java": OLD_TEST, f"{MAIN}/Calc.java": CALC}
    files = plain_files(files | {f"{MAIN}/Cli.java": "class Cli { public static void main(String[] words) {} }"})
    conventions = conventions_of(detect(files, ""), files)
    assert (conventions.framework, conventions.path_for("new")) == ("JUnit 4 with Maven", f"{TESTS}/NewTests.java")
    assert app_in("Java", files, "").entry == f"{MAIN}/Cli.java"


def test_a_projects_first_test_goes_into_the_package_of_its_code():
    files = plain_files({"pom.xml": pom("calc", JUNIT_5), f"{MAIN}/Calc.java": CALC})
    conventions = conventions_of(detect(files, ""), files)
    assert (conventions.framework, conventions.path_for("new")) == ("JUnit 5 with Maven", f"{TESTS}/NewTest.java")


def level(name, value, more=""):
    return {"pom.xml": f"<project><properties><{name}>{value}</{name}></properties>{more}</project>"}


def gradle(script, version="8.10"):
    wrapper = f"distributionUrl=https\\://example.org/gradle-{version}-bin.zip\r\n"
    return {"build.gradle": script, "gradle/wrapper/gradle-wrapper.properties": wrapper}


JAVA_8 = level("maven.compiler.source", "1.8")
COMPILER = "<build><plugins><plugin><artifactId>maven-compiler-plugin</artifactId>{}</plugin></plugins></build>"
RELEASE = COMPILER.format("<configuration><release>${jdk}</release></configuration>")


def tools(files):
    files = plain_files(files)
    return tools_for(files, builds_in(files, ""))


@pytest.mark.parametrize(
    ("files", "jdks"),
    [
        ({"pom.xml": "<project/>"}, [17]),
        (JAVA_8, [11]),
        (level("maven.compiler.source", "1.5"), [8]),
        (level("java.version", "14"), [17]),
        (level("jdk", "21", RELEASE), [21]),
        ({"pom.xml": "\ufeff\r\n" + level("jdk", "21", RELEASE + "<name>Bj&oslash;rn</name>")["pom.xml"]}, [21]),
        (level("jdk", "21", f"<profiles><profile>{RELEASE}</profile></profiles>"), [17]),
        (JAVA_8 | {".java-version": "# Ours\r\ntemurin64-21.0.2\r\n"}, [21]),
        (JAVA_8 | {".java-version": "1.8"}, [8]),
        (JAVA_8 | {".sdkmanrc": "#java=11\njava=17.0.2-tem"}, [17]),
        (JAVA_8 | {".tool-versions": "nodejs 20\njava adoptopenjdk-21.0.1+12"}, [21]),
        (JAVA_8 | {WORKFLOW: "java: [ 17, 8 ]\njava-version: ${{ matrix.java8 }}\njava-version: 1.6"}, [8]),
        (JAVA_8 | {WORKFLOW: "  java-version: |\n    8\n    21\n  cache: maven"}, [21]),
        (level("java.version", "17") | {WORKFLOW: "  java:\n    - '11'\n    - '21' # 17\n"}, [21]),
        (gradle("sourceCompatibility = JavaVersion.VERSION_1_8"), [11]),
        (gradle("sourceCompatibility = JavaVersion.VERSION_21"), [21]),
        (gradle("", "6.3"), [11]),
        (gradle("sourceCompatibility = '1.8'", "9.0.0"), [17]),
        (gradle("// JavaLanguageVersion.of(25)\nJavaLanguageVersion.of(21)"), [21]),
        (gradle("JavaLanguageVersion.of(8)", "9.0.0"), [17, 8]),
        (gradle("JavaLanguageVersion.of(21)", "7.6"), [17, 21]),
        (gradle("jvmToolchain(libs.versions.jdk.get())") | {"gradle/libs.versions.toml": 'jdk = "21"'}, [21]),
    ],
)
def test_the_jdk_that_runs_the_build_and_those_of_its_toolchains(files, jdks):
    assert [tools(files).jdk, *tools(files).other_jdks] == jdks


@pytest.mark.parametrize(
    ("files", "wanted"),
    [
        (gradle("", "8.14.3"), ["gradle ==8.14.3", "gradle 8.14.*", "gradle 8.*"]),
        (gradle("", "4.10"), ["gradle ==4.10", "gradle 4.10.*", "gradle 4.*", "gradle <=5.999"]),
        (JAVA_8, ["maven 3.*"]),
        (JAVA_8 | {".sdkmanrc": "maven=3.8.6"}, ["maven ==3.8.6", "maven 3.8.*", "maven 3.*"]),
        (
            JAVA_8 | {".mvn/wrapper/maven-wrapper.properties": "distributionUrl=x/apache-maven-4.0.0-rc-4-bin.zip"},
            ["maven ==4.0.0", "maven 4.0.*", "maven 4.*", "maven <4"],
        ),
    ],
)
def test_the_nearest_version_of_the_build_tool_stands_in(files, wanted):
    assert [choice.specs[1] for choice in tools(files).choices][: len(wanted)] == wanted


def fetch_of(files, trusted=None):
    [fetch] = detect(plain_files(files), "", trusted=None if trusted is None else plain_files(trusted)).fetches
    return fetch


def all_text(fetch):
    return "\n".join([fetch.command, *(file.text for file in fetch.files.values())])


@pytest.mark.parametrize("build", [maven_build(), gradle_build()], ids=["maven", "gradle"])
def test_the_fetch_gets_no_source_and_stays_the_same_when_code_changes(build):
    edited = MODULES | {f"core/{MAIN}/Calc.java": "", f"core/{TESTS}/NewTest.java": CALC_TEST, "README.md": "New"}
    assert fetch_of(build | MODULES) == fetch_of(build | edited, build | MODULES)
    assert "twice" not in all_text(fetch_of(build | MODULES))


def test_the_fetch_gets_the_plugins_and_the_files_that_a_gradle_build_needs():
    needed = {"buildSrc/src/main/java/Rules.java": "", "logic/src/main/kotlin/A.kt": "", "VERSION.txt": "1"}
    build = {"settings.gradle": "includeBuild('logic')", "build.gradle": "version = file('VERSION.txt').text"}
    given = {path.partition("/own/")[2] for path in fetch_of(build | needed | {"notes.txt": ""}).files}
    assert {path for path in given if not path.endswith(".keep")} == {*build, *needed}


PLUGIN = "<plugin><artifactId>maven-antrun-plugin</artifactId><version>3</version><goals>RUN</goals></plugin>"
CHANGED_POM = pom(
    "calc",
    "new:library:${new}",
    "odd:name:&lt;/version&gt;RUN",
    more=f"<build><plugins>{PLUGIN}</plugins></build><repositories><repository><url>RUN</url></repository></repositories>"
    "<parent><groupId>far</groupId><artifactId>away</artifactId><version>7</version></parent>",
).replace("<properties>", "<properties><new>2.5</new><argLine>RUN</argLine>")


@pytest.mark.parametrize("base", [SAMPLE.files, {}], ids=["changed", "new"])
def test_of_a_pom_under_review_only_the_names_of_packages_reach_the_network(base):
    text = all_text(fetch_of(SAMPLE.files | {"pom.xml": CHANGED_POM, ".mvn/extensions.xml": "RUN"}, base))
    assert [word for word in ("RUN", "<parent>", "<plugin>") if word in text] == []
    for name, version in {"library": "2.5", "maven-antrun-plugin": "3", "away": "7"}.items():
        assert f"<artifactId>{name}</artifactId><version>{version}</version>" in text


@pytest.mark.parametrize("base", [GRADLE_SAMPLE, {}], ids=["changed", "new"])
def test_of_a_gradle_build_under_review_only_the_names_of_packages_reach_the_network(base):
    change = {"build.gradle.kts": 'RUN(); api("new:library:2.5")', "buildSrc/src/main/java/A.java": "RUN"}
    text = all_text(fetch_of(GRADLE_SAMPLE | change, base))
    assert ("RUN" in text, "new:library:2.5" in text) == (False, True)


def test_the_packages_that_a_gradle_build_names():
    script = "ext.bv = '2'\napi \"a:b:${bv}\"\napi group: 'c', name: 'd', version: '3'\n// api 'no:no:1'\napi 'e:f'"
    catalog = '[versions]\nv = "4"\n[libraries]\ng = { group = "g", name = "h", version.ref = "v" }\ni = "i:version:5"'
    files = plain_files({"build.gradle": script, "gradle/libs.versions.toml": catalog})
    assert gradle_packages(files, "") == {"a:b:2", "c:d:3", "e:f", "g:h:4", "i:version:5"}


@pytest.fixture
def users_settings(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.delenv("MAVEN_MIRROR_URL", raising=False)
    (tmp_path / ".m2").mkdir()
    return tmp_path / ".m2/settings.xml"


def test_the_users_mirror_and_proxy_are_used_without_their_passwords(users_settings, monkeypatch):
    assert users_mirror() is None
    users_settings.write_text(
        '\ufeff<settings xmlns="http://maven.apache.org/SETTINGS/1.0.0"><mirrors>'
        "<mirror><mirrorOf>other</mirrorOf><url>https://other.test</url></mirror>"
        "<mirror><mirrorOf>central</mirrorOf><url> https://me:SECRET@mirror.test/m2 </url></mirror></mirrors>"
        "<servers><server><password>SECRET</password></server></servers></settings>"
    )
    assert users_mirror() == Mirror("https://mirror.test/m2", "central")
    for name in ("HTTPS_PROXY", "https_proxy"):
        monkeypatch.setenv(name, "http://me:SECRET@proxy.test:3128")
    for text in (maven_settings(users_mirror()), gradle_properties(users_mirror())):
        assert [word in text for word in ("mirror.test/m2", "proxy.test", "SECRET")] == [True, True, False]
    monkeypatch.setenv("MAVEN_MIRROR_URL", "http://variable.test")
    assert users_mirror() == Mirror("http://variable.test", "*")


@pytest.mark.parametrize(
    "text", ["<settings", "<settings><mirrors><mirror><mirrorOf>*</mirrorOf></mirror></mirrors></settings>"]
)
def test_settings_that_cannot_be_used_are_an_error_and_central_is_not_asked_instead(users_settings, text):
    users_settings.write_text(text)
    with pytest.raises(NotPrepared, match=r"settings\.xml"):
        users_mirror()


def report(cases, exit_code=0, log="", end="devteam-java-part end\n"):
    declared = {
        "ATest": "class ATest",
        "BTest": "class BTest",
        "BaseTest": "abstract class BaseTest",
        "AIT": "class AIT",
    }
    lines = [f"/t/{name}.java:{line}" for name, own in declared.items() for line in ("package p", own, "  @Test")]
    parts = [f"exit {exit_code}", "tool Maven", "wanted", "\n".join(["sources", *lines]), f"log\n{log}"]
    parts.append(f"xml /target/TEST-p.ATest.xml\n<testsuite>{cases}</testsuite>")
    return "".join(f"devteam-java-part {part}\n" for part in parts) + end


@pytest.mark.parametrize(
    ("case", "name", "outcome"),
    [
        ('<testcase classname="p.ATest$In" name="a()"/>', "In > a", "passed"),
        ('<testcase classname="A display name" name="[1] p.Point@1b6d3586"/>', "[1] p.Point", "passed"),
        ('<testcase classname="p.ATest" name="a"><flakyFailure/></testcase>', "a", "passed"),
        ('<testcase classname="p.ATest" name="a"><error message="No"/></testcase>', "a", "failed"),
        ('<testcase classname="p.ATest" name=""><error message="In @BeforeAll"/></testcase>', "ATest", "not_run"),
    ],
)
def test_a_result_is_named_by_its_source_file(case, name, outcome):
    assert [(result.id, result.outcome) for result in read_report(report(case))] == [
        (f"/t/ATest.java::{name}", outcome)
    ]


def test_a_skipped_test_has_its_reason():
    [result] = read_report(report('<testcase classname="p.ATest" name="a"><skipped message="Slow"/></testcase>'))
    assert (result.outcome, result.text) == ("skipped", "Slow")


def test_a_broken_build_names_the_files_that_would_have_run():
    log = "[ERROR] Failed to execute goal on project b: offline\n[ERROR] Re-run Maven using the -X switch\n"
    _, missing = read_report(report('<testcase classname="p.ATest" name="a"/>', 1, log))
    assert (missing.id, missing.outcome, missing.text) == ("/t/BTest.java", "not_run", log.splitlines()[0])


BOTH_PASS = '<testcase classname="p.ATest" name="a"/><testcase classname="p.BTest" name="b"/>'


@pytest.mark.parametrize("text", [report(BOTH_PASS, end=""), report(BOTH_PASS, 1), report(BOTH_PASS + "<cut")])
def test_a_report_that_is_not_whole_is_refused(text):
    with pytest.raises(ValueError):
        list(read_report(text))
