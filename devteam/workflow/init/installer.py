"""A role works out how a project's tests run. Each of its proposals is tried, and a refusal tells it what happened."""

import re
import time
import tomllib
from collections.abc import Callable, Mapping
from contextlib import ExitStack, closing
from dataclasses import dataclass
from pathlib import PurePosixPath
from typing import Any

from devteam.agent.agent import Agent, Agents
from devteam.agent.prompt import Prompt, cut_to_fit
from devteam.agent.tools.scratch import Scratch
from devteam.checks.runners.results import TestRun
from devteam.core.errors import BudgetReached, UnusableReply, UsageError
from devteam.core.fences import fence, fenced_blocks
from devteam.core.schema import validate
from devteam.core.settings import Settings, resolve_settings
from devteam.core.text import shorten, unix_lines
from devteam.environment.manifests import upwards
from devteam.memory.stream import Memory
from devteam.model.models import Models
from devteam.storage.event_log import EventLog
from devteam.team.load import RoleLoader, files_of_roles, require_trusted_files
from devteam.team.messages import message
from devteam.team.profiles import local_name, profile_of
from devteam.team.schema import Role, Team
from devteam.workflow.init.settings_file import as_toml
from devteam.workflow.init.trial import Trial, command_hiding_failure, report
from devteam.workspace.policy import WritePolicy
from devteam.workspace.privacy import private_files
from devteam.workspace.repository import Repository

ROLE, _PHASE, _MOST_PROPOSALS = "installer", "set_up", 8
# These run something with a network, or have an image pulled, so the user agrees to each value before it is tried.
_NEED_CONSENT = ("setup_command", "image", "services")
_PROPOSED = (*_NEED_CONSENT, "test_command", "test_variables", "lint_command", "suite_seconds", "memory_mb")
_GIVES_UP = re.compile(r"(?ms)^\W{0,3}GIVE UP\W{0,3}:(.*)")
# The files that say how a project is built and tested, the most telling first.
_GUIDES = (
    r"\.github/workflows/[^/]*(test|ci|build|check|lint|main)[^/]*|\.gitlab-ci\.yml|\.circleci/config\.yml|\.travis\.yml",
    r"(.*/)?(\.github/)?(contributing|hacking|development|testing|agents)(\.(md|rst|rdoc|txt))?",
    r"(.*/)?(gemfile|rakefile|(gnu)?makefile|justfile|cmakelists\.txt|meson\.build|composer\.json|mix\.exs|tox\.ini)",
    r"(.*/)?(pyproject\.toml|package\.json|[^/]*\.gemspec|(docker-)?compose\.ya?ml)",
    r"(.*/)?readme(\.\w+)?",
)
_LONGEST_GUIDE, _ALL_GUIDES = 6_000, 30_000
Consent = Callable[[Mapping[str, Any]], bool]


@dataclass(frozen=True)
class Proposal:
    """Settings that devteam has tried, with their run of the tests and the role's own explanation."""

    settings: dict[str, Any]
    run: TestRun
    explanation: str


class NoProposal(Exception):
    """The role gave up, or used all its tries. The message is for the user."""


def installers_team(settings: Settings) -> Team | None:
    """None if no model is configured. The embedded one counts only if it was named."""
    profile = profile_of(settings, Role(prompt=""))
    role = validate(Role, RoleLoader().load(ROLE, profile=profile), ROLE)
    if local_name(role, settings) is not None and not (role.model or settings.model):
        return None
    role.profile = profile_of(settings, role)
    if role.profile == "small":
        role.tools = []
    team = Team(roles={ROLE: role}, chain=[])
    require_trusted_files(team, files_of_roles([ROLE]))
    return team


class Installer:
    """`options` are the user's flags. `consent` asks the user whether settings may be tried."""

    def __init__(
        self, repository: Repository, folder: str, options: Mapping[str, Any], log: EventLog, consent: Consent
    ) -> None:
        self._repository, self._folder, self._options = repository, folder, options
        self._log, self._consent = log, consent
        head = repository.resolve("HEAD")
        self._private = private_files(repository, head)
        # The role reads what its settings print, so they are tried on a commit without the files that it must not see.
        hidden = dict.fromkeys(self._private.from_commands)
        self._commit = repository.commit(head, hidden, ROLE, "Leave out private files") if hidden else head or ""
        self._agreed: list[tuple[str, Any]] = []
        self._resources = ExitStack()
        self._passed_before, self._last_tried = 0, ""
        self._imperfect: Proposal | None = None  # The first that was good enough, although some tests fail with it.

    def propose(self, team: Team) -> Proposal:
        settings = self._settings_with({})
        with self._resources:
            memory = self._resources.enter_context(closing(Memory(None, "", team.memory, self._log)))
            agent = Agents(team, Models(settings, self._log, self._resources), memory, self._log)[ROLE]
            agent.agents.models.endpoint(agent.role)  # Finds a mistake in the model's name before the tests run.
            self._trial = self._open_trial({})
            first = self._trial.run()
            if first.run and not first.problem:
                raise NoProposal("The tests of your last commit run. Those with your uncommitted files do not.")
            self._passed_before = len(first.run.passing) if first.run else 0
            if not self._trial.is_prepared:  # The role's commands then start in a sandbox with nothing installed.
                self._trial.close()
                self._trial = self._open_trial({"setup_command": "", "image": ""}, installs=False)
            self._scratch = self._new_scratch()
            try:
                return agent.ask(self._prompt(agent, settings, first.problem), self._try_reply, _MOST_PROPOSALS)
            except (UnusableReply, NoProposal, BudgetReached) as refusal:
                if self._imperfect:
                    self._log.notice("The search has ended, so an earlier proposal stands.", warning=True)
                    return self._imperfect
                if not isinstance(refusal, UnusableReply):
                    raise
                last = f" The last that was tried:\n{self._last_tried}" if self._last_tried else ""
                raise NoProposal(f"None of {_MOST_PROPOSALS} proposals made the tests run.{last}") from refusal

    def _try_reply(self, reply: str) -> Proposal:
        changes = self._settings_in(reply)
        explanation = shorten(reply.partition("```")[0].strip(), 1_000)
        if self._imperfect and changes == self._imperfect.settings:
            return Proposal(changes, self._imperfect.run, explanation)
        self._require_consent(changes)
        self._last_tried = as_toml(changes)
        self._log.notice(f"Trying:\n{self._last_tried.rstrip()}")
        trial = self._open_trial(changes)
        tried = trial.run(self._passed_before)
        if trial.is_prepared:  # The role's commands go on in the latest environment that could be made.
            self._trial, trial = trial, self._trial
            self._scratch.shell = self._trial.shell
        trial.close()
        if tried.problem or not tried.run:
            raise UnusableReply("settings", self._log.secrets.redact(tried.problem))
        proposal = Proposal(changes, tried.run, explanation)
        if tried.run.failing and not self._imperfect:  # The sandbox may only lack a tool, so the role gets one look.
            self._imperfect = proposal
            raise UnusableReply("settings", self._log.secrets.redact(report(message("init.some_fail"), tried.run)))
        return max([proposal, self._imperfect or proposal], key=lambda one: len(one.run.passing))

    def _settings_in(self, reply: str) -> dict[str, Any]:
        blocks = [block for block in fenced_blocks(reply) if block.language in ("toml", "")]
        if not blocks and (reason := _GIVES_UP.search(reply)):
            raise NoProposal(f"The {ROLE} gave up: {shorten(reason[1].strip(), 1_000)}")
        try:
            changes = tomllib.loads(blocks[-1].body) if blocks else {}
            if not changes:
                raise UnusableReply("settings", message("init.no_settings"))
            if others := [key for key in changes if key not in _PROPOSED]:
                raise UnusableReply("settings", message("init.not_allowed", key=others[0], allowed=_PROPOSED))
            validate(Settings, changes, "toml")
        except (tomllib.TOMLDecodeError, RecursionError, UsageError) as error:
            raise UnusableReply("settings", message("init.invalid", error=str(error))) from error
        if key := command_hiding_failure(changes):
            raise UnusableReply("settings", message("init.hides_failure", key=key))
        return changes

    def _require_consent(self, changes: Mapping[str, Any]) -> None:
        wanted = {key: changes[key] for key in _NEED_CONSENT if changes.get(key)}
        if all(entry in self._agreed for entry in wanted.items()):
            return
        began = time.monotonic()
        has_agreed = self._consent(wanted)
        self._log.leave_out(time.monotonic() - began)
        if not has_agreed:
            raise UnusableReply("settings", message("init.declined", keys=list(wanted)))
        self._agreed += wanted.items()

    def _settings_with(self, changes: Mapping[str, Any]) -> Settings:
        settings = resolve_settings({**self._options, **changes}, project=self._repository.root / self._folder)
        return settings.model_copy(update={"allow_untested": False})  # With it, a failed set-up would be passed over.

    def _open_trial(self, changes: Mapping[str, Any], *, installs: bool = True) -> Trial:
        trial = Trial(self._repository, self._commit, self._folder, self._settings_with(changes), self._log, installs)
        return self._resources.enter_context(closing(trial))

    def _new_scratch(self) -> Scratch:
        commit = self._commit
        policy = WritePolicy(self._repository, commit, commit, "", self._log.secrets, lambda _: [], folder=self._folder)
        return Scratch(self._repository.files(commit), self._private.from_prompts, policy, [], self._trial.shell)

    def _prompt(self, agent: Agent, settings: Settings, problem: str) -> Prompt:
        files = self._repository.files(self._commit)
        texts = {path: file.text or "" for path, file in files.items() if path not in self._private.from_prompts}
        current = settings.model_dump(mode="json", include=set(_PROPOSED), exclude_unset=True, exclude_none=True)
        return Prompt(
            key=_PHASE,
            phase=_PHASE,
            context=message("init.context", folder=self._folder),
            instruction=agent.agents.fill(agent.role.phases.get(_PHASE, "")),
            form=message("init.form", current=as_toml(current), proposals=_MOST_PROPOSALS),
            sections={
                "outline": cut_to_fit(_listing(texts)),
                "notes": cut_to_fit(guides_in(texts, self._folder)),
                "failures": cut_to_fit(problem),
            },
            scratch=self._scratch,
        )


def guides_in(texts: Mapping[str, str], folder: str) -> str:
    """The CI files, and the build files and docs in the project's folder or above it."""
    places = set(upwards(folder))
    near = [path for path in texts if path.startswith(".") or path.rpartition("/")[0] in places]
    chosen = [path for pattern in _GUIDES for path in sorted(near) if re.fullmatch(pattern, path.lower())]
    parts, room = [], _ALL_GUIDES
    for path in dict.fromkeys(chosen):
        if len(part := f"{path}\n{fence(shorten(unix_lines(texts[path]), _LONGEST_GUIDE))}") <= room:
            parts.append(part)
            room -= len(part)
    return "\n\n".join(parts)


def _listing(texts: Mapping[str, str]) -> str:
    """A line for each folder, the topmost first, with its first few files."""
    folders: dict[str, list[str]] = {}
    for path in map(PurePosixPath, sorted(texts, key=lambda path: (path.count("/"), path))):
        folders.setdefault(str(path.parent), []).append(path.name)
    rows = [(folder, names[: 60 if folder == "." else 8], len(names)) for folder, names in folders.items()]
    return message("init.listing", rows=rows[:40])
