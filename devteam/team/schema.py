"""What a role file and a team file may say."""

import re
import shlex
import unicodedata
import zlib
from collections.abc import Iterator, Sequence
from itertools import count
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, Discriminator, Field, JsonValue, NonNegativeFloat, PositiveInt, Tag

from devteam.core.schema import Strict
from devteam.core.settings import BaseUrl, Profile, ShellCommand

Key = Annotated[str, Field(pattern=r"^[a-z][a-z0-9_-]*$")]
Condition = Literal[
    "green", "checks_hold", "checks_fail", "review_clean", "findings", "stubs", "no_stubs", "gaps", "no_gaps",
    "agreed", "runs_pass", "run_failed",
]  # fmt: skip
Material = Literal["notes", "files", "outline", "failures", "findings", "stubs", "gaps"]
Product = Literal["text", "files", "checks", "findings", "tasks"]
ToolName = Literal["read", "search", "run", "edit", "write", "delete"]
AppKind = Literal["terminal", "window", "web", "page", "library"]
COMMAND_NAME = r"[A-Za-z][A-Za-z0-9_-]*"
_USUAL_MATERIAL: dict[Product, list[Material]] = {
    "text": ["notes", "outline"],
    "tasks": ["notes", "outline"],
    "checks": ["notes", "outline"],
    "files": ["notes", "files", "failures", "findings"],
    "findings": ["files"],
}


def _checked_target(target: str) -> str:
    module, _, function = target.partition(":")
    if not all(name.isidentifier() for name in (*module.split("."), function)) or module.endswith(".py"):
        raise ValueError("should be module:function, such as house_rules:check for check() in house_rules.py")
    return target


def _checked_parameters(parameters: dict[str, JsonValue]) -> dict[str, JsonValue]:
    if taken := parameters.keys() & {"model", "messages", "input", "stream", "tools", "n", "api_key"}:
        raise ValueError(f"'{min(taken)}' is set by devteam itself")
    return parameters


class Role(Strict):
    extends: Key | None = Field(None, description="A role to start from: the team's own, or else one with a file.")
    prompt: str = Field(description="Who the role is. It is part of each of its prompts.")
    phases: dict[Key, str] = Field({}, description="What to do in each phase, by the phase's name.")
    writes: list[str] = Field([], description="Globs of the paths that it may write. A leading `!` excludes.")
    tools: list[ToolName] = Field([], description="What it may use, where its server takes tools.")
    max_tool_calls: PositiveInt = Field(80, description="The most tool calls in one turn.")
    model: str | None = Field(None, description="Its own model. This beats `--model`.")
    base_url: BaseUrl | None = Field(None, description="Its own endpoint, which never gets the global key.")
    api_key_env: str | None = Field(
        None, pattern=r"^[A-Za-z_][A-Za-z0-9_]*$", description="The name of the variable that holds its key."
    )
    profile: Profile | None = Field(None, description="How to talk to its model. This beats `--profile`.")
    temperature: float | None = Field(None, ge=0, le=2, description="Left to the server if unset.")
    max_tokens: PositiveInt | None = Field(None, description="The cap on one reply, apart from the model's reasoning.")
    parameters: Annotated[dict[str, JsonValue], AfterValidator(_checked_parameters)] = Field(
        {}, description="Sent to its server as they are, such as `reasoning_effort` or `top_p`."
    )
    context_window: PositiveInt | None = Field(None, description="Its model's window in tokens.")
    memory: bool = Field(True, description="Whether it recalls and learns.")


class App(Strict):
    language: str = Field("Python", description="The language to write in.")
    interpreter: ShellCommand = Field("python", min_length=1, description="The command that runs the entry file.")
    entry: str = Field("main.py", min_length=1, description="The file to run, unless the spec's examples name another.")
    kind: AppKind | None = Field(None, description="Left to the examples and the designer if unset.")
    command: str | None = Field(None, pattern=f"^{COMMAND_NAME}$", description="The name that it is installed under.")
    image: str | None = Field(None, description="The Docker image, unless `--image` is given.")
    test_command: ShellCommand | None = Field(
        None, description="Runs tests that are not pytest's. A file's path may follow."
    )
    packages: list[str] = Field([], description="Python packages to install, as in requirements.txt.")

    @property
    def is_python(self) -> bool:
        return self.entry.endswith(".py")

    @property
    def has_server(self) -> bool:
        return self.kind in ("web", "page")

    @property
    def module(self) -> str:
        """The top-level Python module or package."""
        return self.entry.partition("/")[0].removesuffix(".py")

    @property
    def run_command(self) -> str:
        if self.entry.endswith(".html"):
            return "python -m http.server 8000 --bind 127.0.0.1"
        if self.kind == "library":
            return f"python -c 'import {self.module}'"
        is_package = self.entry == f"{self.module}/__main__.py"
        return self.command or f"{self.interpreter} {f'-m {self.module}' if is_package else shlex.quote(self.entry)}"


class Recall(Strict):
    relevance: NonNegativeFloat = Field(1.0, description="The weight of a record's likeness to the work at hand.")
    recency: NonNegativeFloat = Field(0.1, description="The weight of how lately it was used.")
    importance: NonNegativeFloat = Field(0.1, description="The weight of its importance.")
    floor: float = Field(0.25, ge=0, le=1, description="Records less relevant than this are never recalled.")
    decay: float = Field(0.995, gt=0, le=1, description="What is left of recency after an hour.")
    limit: PositiveInt = Field(3, description="The most records in one prompt.")
    reflect_at: PositiveInt = Field(150, description="The summed importance of new records that starts a reflection.")


class BaseStep(Strict):
    """A kind of step. Its first own field is the key by which a team file tells it from the other kinds."""

    name: Key | None = Field(None, description="What the graph, the log and a team's `edits` call this step.")
    when: Condition | None = Field(None, description="Skip the step unless this holds.")
    enabled: bool = Field(True, description="If false, the step never runs.")

    @classmethod
    def keyword(cls) -> str:
        return next(field for field in cls.model_fields if field not in BaseStep.model_fields)

    @property
    def title(self) -> str:
        return self.name or self.default_name

    @property
    def default_name(self) -> str:
        return self.keyword()

    @property
    def label(self) -> str:
        """What the terminal shows when the step starts."""
        return self.title


class Phase(BaseStep):
    phase: Key = Field(description="The phase's name.")
    role: Key = Field(description="Who does it.")
    produces: Product = Field("text", description="What the reply must be.")
    partner: Key | None = Field(None, alias="with", description="Makes it a dialogue with this role.")
    turns: int = Field(2, ge=1, le=50, description="In a dialogue, the most times that `role` speaks.")
    prompt: str | None = Field(None, description="What to do, in place of the role's words for this phase.")
    temperature: float | None = Field(None, ge=0, le=2, description="In place of the role's, for this phase.")
    marker: str | None = Field(None, min_length=1, description="Ends a dialogue. What follows it is the conclusion.")
    sees: list[Material] | None = Field(None, description="What the prompt shows; by default what `produces` needs.")
    reads: list[Key] | None = Field(None, description="The phases whose texts `notes` shows. By default, all so far.")
    rewrites: Key | None = Field(None, description="An earlier phase whose text this one replaces, to answer `reads`.")
    file: str | None = Field(None, description="Where a text is saved. By default `docs/PHASE.md`.")
    requirements: bool = Field(False, description="The text lists requirements, which are traced to tests.")
    cases: bool = Field(False, description="For a small terminal app, also list commands to compare `drafts` on.")
    drafts: int = Field(1, ge=1, le=100, description="The most drafts to write, to compare on `cases`.")
    parts: bool = Field(False, description="The embedded model first draws a small app's `drafts` as single functions.")

    @property
    def default_name(self) -> str:
        return self.phase

    @property
    def label(self) -> str:
        return self.phase

    @property
    def voice(self) -> str:
        """What findings and a debate's turns belong to. A role can have several phases, and a phase several roles."""
        return f"{self.phase}/{self.role}"

    @property
    def material(self) -> list[Material]:
        return _USUAL_MATERIAL[self.produces] if self.sees is None else self.sees

    @property
    def follows_up(self) -> bool:
        """Whether it answers gaps or findings, in code that exists by then."""
        return bool({"gaps", "findings"}.intersection(self.sees or ()))


class RunChecks(BaseStep):
    check: Literal["all", "strength"] = Field(description="Runs all the evidence. `strength` then looks for its gaps.")

    @property
    def default_name(self) -> str:
        return "strength" if self.check == "strength" else "check"

    @property
    def label(self) -> str:
        return self.default_name


class RunCommand(BaseStep):
    run: ShellCommand = Field(pattern=r"\S", description="A command for the sandbox. The next phase sees its failure.")

    @property
    def default_name(self) -> str:
        return self.run.split()[0]

    @property
    def label(self) -> str:
        return f"run {self.title}"

    @property
    def identity(self) -> str:
        return self.run


class Call(BaseStep):
    call: Annotated[str, AfterValidator(_checked_target)] = Field(description="Your function, as `module:function`.")
    file: str | None = Field(None, description="The module's file. By default it is looked for.")

    @property
    def default_name(self) -> str:
        return self.call.partition(":")[2]

    @property
    def label(self) -> str:
        return f"call {self.title}"

    @property
    def identity(self) -> str:
        return self.call


class Bounds(Strict):
    until: Condition | None = Field(None, description="Ends the loop. It is tested after each step.")
    max: int = Field(ge=1, le=100, description="The most rounds.")
    by: str | None = Field(None, description="With `until: agreed`, the one role whose agreement ends the loop.")

    def asks(self, phase: Phase) -> bool:
        """Whether the loop waits for this phase to agree."""
        return self.until == "agreed" and not phase.rewrites and self.by in (None, phase.role)


class Loop(BaseStep):
    loop: Bounds = Field(description="When the loop ends.")
    steps: list["Step"] = Field(min_length=1, description="One round.")

    @property
    def is_debate(self) -> bool:
        return only_talks(self)


class EachTask(BaseStep):
    each: Literal["task"] = Field(description="Runs `steps` for each task, and stops at one whose checks fail.")
    steps: list["Step"] = Field(min_length=1, description="The work on one task.")


class Parallel(BaseStep):
    parallel: list["Step"] = Field(min_length=1, max_length=16, description="Steps that start from the same commit.")
    keep: Literal["checks", "vote", "all"] | None = Field(
        None, description="Whose work stays. By default `checks` if a step produces files, and else `all`."
    )
    voters: list[Key] | None = Field(None, min_length=1, description="The roles that vote. By default, all the team's.")

    @property
    def label(self) -> str:
        return f"side by side, keep {self.rule}"

    @property
    def steps(self) -> list["Step"]:
        return self.parallel

    @property
    def rule(self) -> Literal["checks", "vote", "all"]:
        writes_code = any(isinstance(step, Phase) and step.produces == "files" for _, step in walk(self.parallel))
        return self.keep or ("checks" if writes_code else "all")


USERS_NOTES = "user_notes"  # What `reads` calls the notes that `devteam write --notes` gives.
STEP_KEYS = ("phase", "check", "loop", "each", "parallel", "run", "call")


def _step_tag(step: Any) -> str | None:
    keys = step if isinstance(step, dict) else getattr(type(step), "model_fields", ())
    if "role" in keys:
        return "<phase>"
    return next((f"<{key}>" for key in STEP_KEYS if key in keys), "<loop>" if "steps" in keys else None)


Step = Annotated[
    Annotated[Phase, Tag("<phase>")]
    | Annotated[RunChecks, Tag("<check>")]
    | Annotated[Loop, Tag("<loop>")]
    | Annotated[EachTask, Tag("<each>")]
    | Annotated[Parallel, Tag("<parallel>")]
    | Annotated[RunCommand, Tag("<run>")]
    | Annotated[Call, Tag("<call>")],
    Discriminator(
        _step_tag,
        custom_error_type="step",
        custom_error_message="a step is a map with one of the keys phase, check, loop, each, parallel, run or call",
    ),
]

for _nesting in (Loop, EachTask, Parallel):
    _nesting.model_rebuild()


class Team(Strict):
    version: Literal[1] = Field(1, description="The format's version.")
    extends: str | None = Field(None, description="A team to start from. Maps merge; a list replaces.")
    description: str = Field("", description="One line for `devteam team list`.")
    app: App = Field(App(), description="What is built, and how it runs.")
    roles: dict[Key, Role] = Field(description="Each starts from `roles/KEY.yaml`, if there is one.")
    judge: Key | None = Field(None, description="The role that weighs a failing test against the spec.")
    attempts: int = Field(3, ge=1, le=10, description="How often a role is asked before its reply counts as unusable.")
    memory: Recall = Field(Recall(), description="How memories are chosen.")
    prompts: dict[str, str] = Field({}, description="Replaces entries of the shared `prompts.yaml`.")
    chain: list[Step] = Field(description="The steps, in order.")

    @property
    def phases(self) -> list[Phase]:
        return phases_in(self.chain)

    @property
    def repairs(self) -> bool:
        """Whether code can be written a second time."""
        repeated = [step for step in enabled_in(self.chain) if isinstance(step, Loop | EachTask)]
        return sum(_writes_code([step]) for step in self.chain) > 1 or _writes_code(repeated)

    @property
    def speakers(self) -> list[str]:
        """The roles that a run may call."""
        votes = [step for step in enabled_in(self.chain) if isinstance(step, Parallel) and step.rule == "vote"]
        names = [*(role for phase in self.phases for role in (phase.role, phase.partner)), self.judge]
        names += [role for step in votes for role in self.voters_in(step)]
        return list(dict.fromkeys(filter(None, names)))

    def voters_in(self, step: Parallel) -> list[str]:
        return list(dict.fromkeys(step.voters or self.roles))

    def debate_of(self, phase: Phase) -> Loop | None:
        """The innermost loop of texts that holds this very phase."""
        debates = [step for step in enabled_in(self.chain) if isinstance(step, Loop) and step.is_debate]
        return next((loop for loop in reversed(debates) if any(phase is p for p in phases_in(loop.steps))), None)


def inner_steps(step: Step) -> list[Step]:
    return step.steps if isinstance(step, Loop | EachTask | Parallel) else []


def walk(steps: Sequence[Step], key: str = "chain") -> Iterator[tuple[str, Step]]:
    """Every step, nested and disabled ones too, with its key in the file."""
    for index, step in enumerate(steps):
        yield f"{key}[{index}]", step
        yield from walk(inner_steps(step), f"{key}[{index}].{'parallel' if isinstance(step, Parallel) else 'steps'}")


def enabled_in(steps: Sequence[Step]) -> Iterator[Step]:
    """The steps that can run, nested ones too."""
    for step in [step for step in steps if step.enabled]:
        yield step
        yield from enabled_in(inner_steps(step))


def phases_in(steps: Sequence[Step]) -> list[Phase]:
    return [step for step in enabled_in(steps) if isinstance(step, Phase)]


def only_talks(step: Step) -> bool:
    """Whether it is nothing but phases that produce texts."""
    if isinstance(step, Loop | Parallel):
        return all(map(only_talks, step.steps))
    return isinstance(step, Phase) and step.produces == "text"


def _writes_code(steps: Sequence[Step]) -> bool:
    return any(phase.produces == "files" for phase in phases_in(steps))


def key_of(name: str) -> str:
    """A person's name as a role's key, which has to fit an HTTP header."""
    letters = unicodedata.normalize("NFKD", name).encode("ascii", "ignore").decode().lower()
    key = "-".join(re.findall(r"[a-z0-9_]+", letters))
    return key if key[:1].isalpha() else f"person-{zlib.crc32(name.casefold().encode(errors='replace')):x}"


def step_names(chain: Sequence[Step]) -> dict[str, str]:
    """A different name for each step, by its key in the file. A repeated title gets a number: `check`, `check_2`."""
    names: dict[str, str] = {}
    for key, step in walk(chain):
        title = re.sub(r"[^\w-]+", "_", step.title).strip("_") or step.keyword()
        numbered = (title if number == 1 else f"{title}_{number}" for number in count(1))
        names[key] = next(name for name in numbered if name not in names.values())
    return names
