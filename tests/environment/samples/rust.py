from tests.environment.samples import Sample

MANIFEST = '[package]\nname = "calc"\nversion = "0.1.0"\nedition = "2021"\n'
CODE = "pub fn double(n: i32) -> i32 {\n    2 * n\n}\n"
TEST = "#[test]\nfn doubles() {\n    assert_eq!(calc::double(2), 4);\n}\n"
SAMPLE = Sample({"Cargo.toml": MANIFEST, "src/lib.rs": CODE, "tests/calc.rs": TEST}, TEST.replace("4", "5"))
