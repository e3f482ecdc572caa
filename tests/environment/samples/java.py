from tests.environment.maven_mirror import mirror
from tests.environment.samples import Sample

JUNIT_4, JUNIT_5 = "junit:junit:4.13.2", "org.junit.jupiter:junit-jupiter:5.9.2"
CALC = """package calc;

public class Calc {
    public static int twice(int n) {
        return 2 * n;
    }
}
"""
CALC_TEST = """package calc;

import static org.junit.jupiter.api.Assertions.assertEquals;

import org.junit.jupiter.api.Test;

class CalcTest {
    @Test
    void doubles() {
        assertEquals(4, Calc.twice(2));
    }
}
"""


def pom(name, *dependencies, more=""):
    listed = "".join(
        "<dependency><groupId>{}</groupId><artifactId>{}</artifactId><version>{}</version></dependency>".format(
            *dependency.split(":")
        )
        for dependency in dependencies
    )
    return f"""<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <groupId>calc</groupId><artifactId>{name}</artifactId><version>1</version>
  <properties><maven.compiler.release>17</maven.compiler.release></properties>
  <dependencies>{listed}</dependencies>{more}
</project>
"""


SAMPLE = Sample(
    {
        "pom.xml": pom("calc", JUNIT_5),
        "src/main/java/calc/Calc.java": CALC,
        "src/test/java/calc/CalcTest.java": CALC_TEST,
    },
    CALC_TEST.replace("CalcTest", "NewTest").replace("(4,", "(5,"),
    registry=mirror,
)
