"""Gives a sandbox the services of a plan, and runs the plan's migrations on them."""

import shlex
from collections.abc import Mapping

from devteam.core.errors import NotPrepared
from devteam.core.settings import Settings
from devteam.environment.services.job import Migration
from devteam.environment.services.plan import ServicePlan, plan_services
from devteam.sandbox.protocol import File, Files, Outcome, Sandbox, digest_of, in_folder
from devteam.storage.event_log import EventLog

# CI's machine has `mysql`, and newer images of MariaDB do not.
_MYSQL_FOR_MARIADB = 'command -v mysql >/dev/null || mysql() { mariadb "$@"; }\n'


class ServiceProvider:
    """`gaps` name what the tests go without. They are complete once tests have run."""

    def __init__(self, sandbox: Sandbox, settings: Settings, log: EventLog) -> None:
        self._sandbox, self._settings, self._log = sandbox, settings, log
        self.plan = ServicePlan()
        self.gaps: list[str] = []
        # A sentence for each migration that fails on the user's own commit. None until that has been tried.
        self.failing_at_base: dict[str, str] | None = None
        self._key, self._is_announced = "", False
        self._missing: set[str] = set()

    @property
    def variables(self) -> dict[str, str]:
        variables = self.plan.variables_without(self._missing)
        return {name: self._log.secrets.redact(value) for name, value in variables.items()}

    def enter(self, trusted: Files, folder: str) -> None:
        """Plans from the files of the user's own commit, and starts nothing."""
        if (key := digest_of(trusted, folder)) == self._key:
            return
        self.plan, self._key = plan_services(trusted, folder, self._settings), key
        self.gaps, self.failing_at_base = [], None
        self._sandbox.use_services(self.plan.services)
        for gap in self.plan.gaps:
            self._add_gap(gap)

    def start(self) -> bool:
        """Only a service that the user asked for stops the run if it fails. Returns whether `variables` changed."""
        if not self.plan.services:
            return False
        if not self._is_announced:
            self._is_announced = True
            listed = ", ".join(f"{service.name} ({service.image})" for service in self.plan.services)
            self._log.notice(f"Services, from {self.plan.source}: {listed}.")
        problems = self._sandbox.start_services()
        if problems and self._settings.services and not self._settings.allow_untested:
            raise NotPrepared("\n".join([*dict.fromkeys(problems.values()), "Check `services` in devteam.toml."]))
        for problem in problems.values():
            self._add_gap(problem)
        before, self._missing = self.variables, set(problems)
        return self.variables != before

    def migrate(self, files: Files) -> dict[str, Outcome]:
        """Runs the migrations on the loaded `files`, and returns those that failed."""
        failed = {}
        has_services = any(service.name not in self._missing for service in self.plan.services)
        for migration in self.plan.migrations if has_services else ():
            outcome = self._run(migration, files)
            if outcome.exit_code:
                failed[migration.command] = outcome
            if outcome.exceeded:
                break
        return failed

    def note_failures_at_base(self, failed: Mapping[str, Outcome]) -> None:
        self.failing_at_base = {
            command: f"`{command}`, which CI runs before the tests, fails.\n{outcome.ending}"
            for command, outcome in failed.items()
        }
        for gap in self.failing_at_base.values():
            self._add_gap(gap)

    def _run(self, migration: Migration, files: Files) -> Outcome:
        seconds, variables = self._settings.suite_seconds, {**self.variables, **migration.variables}
        if migration.service:
            data = files.get(migration.input_file, File(b"")).data
            if migration.input_file and migration.input_file not in files:
                return Outcome(1, "", f"There is no file {migration.input_file}.")
            command = _MYSQL_FOR_MARIADB + migration.command
            return self._sandbox.run_in_service(migration.service, command, seconds, variables, data)
        exports = "".join(f"export {name}={shlex.quote(value)}\n" for name, value in migration.variables.items())
        root = shlex.quote(self._sandbox.app_folder)
        command = f'export PATH="$PWD/node_modules/.bin:"{root}"/node_modules/.bin:$PATH"\n{exports}{migration.command}'
        return self._sandbox.run(f"cd {root}\n{in_folder(migration.folder, command)}", seconds)

    def _add_gap(self, gap: str) -> None:
        if gap not in self.gaps:
            self.gaps.append(gap)
            self._log.notice(gap, warning=True)
