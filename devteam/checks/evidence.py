"""All the evidence that a run will be judged on. It is kept apart from the code, so no role can edit it."""

from collections.abc import Iterator

from pydantic import BaseModel

from devteam.checks.sessions import Example, Session
from devteam.environment.detect import USUAL_IMPORT_PATHS
from devteam.run.result import Dispute, NotRun, NotTaken, Requirement
from devteam.team.schema import App

EXAMPLES_FILE = "tests/test_examples.py"
FIXTURES_FILE = "tests/conftest.py"
TEST_NAMING = 2
NEW_APPS_SETTINGS = {"pytest.ini": "[pytest]\npythonpath = .\n"}


class Evidence(BaseModel):
    app: App
    spec: str
    # The user's evidence.
    examples: list[Session] = []
    examples_file: str = EXAMPLES_FILE
    not_taken: list[NotTaken] = []
    commands: list[str] = []
    existing: list[str] = []
    awaited: list[str] = []  # Tests, or files of them, that need code which the request is to create.
    not_run: list[NotRun] = []
    old_failures: dict[str, str] = {}  # The tests that fail at the base, each with its cause.
    import_paths: tuple[str, ...] = USUAL_IMPORT_PATHS  # What the user's own test command gives Python.
    ended_well: bool = False  # Whether the project's tests, and its build, did so at the base.
    test_naming: int = 1  # Runners named their tests differently in the first stored format.
    suite_command: str | None = None
    base: str | None = None
    trusted: str | None = None  # In a review, the commit that the change under review starts from.
    folder: str = ""  # The project's, within its repository.
    start: str | None = None  # The first commit of a new app that began with files of the user's.
    supplied: list[str] = []  # Those of them that no role may change.
    revised: dict[str, str] = {}  # Proposed new texts of the user's tests. They count only once the user accepts them.
    retired: list[str] = []  # The tests that those texts no longer have.
    accepted: list[str] = []  # The files of evidence that the programmer edited, and the user accepted.
    # The tester's, by the file that each ships in.
    sessions: dict[str, list[Session]] = {}
    test_files: dict[str, str] = {}
    extended: dict[str, list[str]] = {}  # The user's files among those, with the tests that they had before.
    disputed: dict[str, Dispute] = {}
    excused: dict[str, str] = {}  # What the app did when each was set aside. A dispute excuses nothing else.
    tries_odd_inputs: bool = False  # Runs of the first stored format did not.
    fixtures_file: str = ""  # Without one, each file of sessions holds its own fixtures.
    must_install: bool = False
    checks_readme: bool = False
    # What the tests are for. None of it changes an outcome.
    requirements: list[Requirement] = []
    traces: dict[str, list[str]] = {}  # For each requirement, the names of its tests.
    labels: dict[str, str] = {}  # What each session checks, by its id.
    cleared: list[str] = []  # Code that looked hard-coded, but passed a fresh input.
    packages: list[str] = []
    dropped_packages: list[str] = []  # The names of those that the base declares, and the change no longer does.
    node_packages: dict[str, str] = {}

    @property
    def origin(self) -> str | None:
        """The commit that holds the user's own files."""
        return self.base or self.start

    @property
    def is_named_as_now(self) -> bool:
        """Whether the names in `existing` are those that today's runners give."""
        return not self.base or self.test_naming == TEST_NAMING

    @property
    def entry(self) -> str:
        """The app's entry file, from the repository's root."""
        return f"{self.folder}/{self.app.entry}" if self.folder else self.app.entry

    @property
    def own_paths(self) -> set[str]:
        paths = {*self.sessions, *self.test_files, *([self.examples_file] if self.examples else [])}
        return paths | {self.fixtures_file} if paths and self.fixtures_file and not self.base else paths

    @property
    def runner_files(self) -> dict[str, str]:
        """The test files and settings that are run as they stand here, whatever the commit holds."""
        return ({} if self.origin else NEW_APPS_SETTINGS) | self.test_files | self.revised

    def numbered_sessions(self) -> Iterator[tuple[str, int, Session]]:
        """Each session, with its file and its number there."""
        for path, sessions in {self.examples_file: self.examples, **self.sessions}.items():
            for number, session in enumerate(sessions, start=1):
                yield path, number, session

    def examples_by_id(self) -> dict[str, Example]:
        return {
            example_id(path, number, position): example
            for path, number, session in self.numbered_sessions()
            for position, example in enumerate(session, start=1)
        }


def example_id(path: str, session: int, position: int) -> str:
    return f"{session_id(path, session)}.{position}"


def session_id(path: str, session: int) -> str:
    return f"{path}::test_{session}"
