"""The environment variables that a project may not give its tests."""

import re

_NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_]*")
_RESERVED = re.compile(
    # The sandbox's own, and those of the shell and the system.
    r"PATH|HOME|TMPDIR|TMP|TEMP|PWD|DISPLAY|LANG|LC_.*|DEVTEAM_.*|PYGAME_HIDE_.*|SDL_AUDIODRIVER|OPENBLAS_NUM_THREADS"
    r"|(LD|GIT|XDG|BASH)_.*|SHELL|SHELLOPTS|BASHOPTS|IFS|CDPATH|PS[1-4]|TERM|(NO_|FORCE_|PY_|CLI)COLORS?(_FORCE)?"
    r"|(HTTPS?|ALL|NO)_PROXY"
    # Those that steer a language's tools. They could choose the tests, or change how a failure is reported.
    r"|PYTHON.*|TOX.*|VIRTUAL_ENV|(PYTEST|COVERAGE|COV_CORE|PIP|PIPENV|UV|POETRY|PDM|HATCH|CONDA|SETUPTOOLS)_.*"
    r"|NODE_(?!ENV$).*|(NPM|YARN|PNPM|BUN|COREPACK|MOCHA|JEST|VITEST|TAP|NYC)_.*"
    r"|GO(FLAGS|PATH|ROOT|PROXY|CACHE|MODCACHE|TOOLCHAIN|OS|ARCH|ENV|WORK|BIN|TMPDIR|111MODULE)|CGO_.*|CC|CXX"
    r"|(CARGO|RUSTUP|RUSTC|NEXTEST)(_.*)?|RUST(DOC)?FLAGS|RUST_TEST_.*|_?(JAVA|JDK|MAVEN|MVNW|GRADLE|ORG_GRADLE)_.*"
    r"|CLASSPATH|MAKEFLAGS"
    # Those that make a test rewrite what it expects.
    r"|.*(SNAPSHOT|GOLDEN|BLESS|REGEN).*|UPDATE(_EXPECT.*|_FIXTURES?|_BASELINES?)?|INSTA_.*|TRYBUILD|EXPECTTEST_.*",
    re.IGNORECASE,
)


def is_allowed_variable(name: str) -> bool:
    return bool(_NAME.fullmatch(name) and not _RESERVED.fullmatch(name))


def checked_variables(variables: dict[str, str]) -> dict[str, str]:
    for name in variables:
        if not _NAME.fullmatch(name):
            raise ValueError(f"{name!r} is no variable's name")
        if not is_allowed_variable(name):
            raise ValueError(f"{name} steers the sandbox or a test runner; if you mean that, set it in test_command")
    return variables
