"""What experiment files and suite files may say."""

from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, NonNegativeInt, PositiveFloat, PositiveInt, model_validator

from devteam.core.schema import Strict


def _listed(value: Any) -> Any:
    return [value] if isinstance(value, str) else value


def _seeds(value: Any) -> Any:
    return list(range(value)) if type(value) is int and value <= 10_000 else value


Names = Annotated[list[str], BeforeValidator(_listed, json_schema_input_type=list[str] | str)]
Seeds = Annotated[list[NonNegativeInt], BeforeValidator(_seeds, json_schema_input_type=list[int] | int)]


class Experiment(Strict):
    version: Literal[1] = Field(1, description="The format's version.")
    suite: Names = Field(
        [], description="Shipped suites by name, folders of apps, suite files, or HumanEval or MBPP files."
    )
    teams: Names = Field([], description="Teams by name or file. The first is the baseline.")
    world: str | None = Field(None, description="A world to run, in place of `suite` and `teams`.")
    seeds: Seeds = Field([0], min_length=1, description="The seeds, or how many.")
    models: Names = Field([], description="Each team runs on each of these. By default, on the usual model.")
    limit: PositiveInt | None = Field(None, description="Take only the first so many tasks.")
    overrides: dict[str, Any] = Field({}, description="Values for every arm, by dotted key of the team or world file.")
    sweep: dict[str, Annotated[list[Any], Field(min_length=1)]] = Field(
        {}, description="Lists of values, by the same keys. Each combination is an arm."
    )
    memory: bool = Field(False, description="Whether teams learn from task to task. It can be swept.")
    frozen_memory: str | None = Field(None, description="A store or export that teams recall from. It can be swept.")
    budget_tokens: PositiveInt | None = Field(None, description="For one trial. What it has by then is scored.")
    budget_cost: PositiveFloat | None = Field(None, description="The same in US dollars. All three can be swept.")
    budget_minutes: PositiveFloat | None = Field(None, description="The same in minutes.")
    cache: bool = Field(False, description="Whether a call that was made before is answered from the reply cache.")

    @model_validator(mode="after")
    def _has_one_subject(self) -> Self:
        is_valid = not (self.suite or self.teams) if self.world else self.suite and self.teams
        if not is_valid:
            raise ValueError("give both suite and teams, or else a world")
        for key in ("teams", "seeds", "models", "suite"):
            if len(set(getattr(self, key))) < len(getattr(self, key)):
                raise ValueError(f"{key}: an entry is given twice. Remove one")
        return self


def _revision(value: Any) -> Any:
    if isinstance(value, int | float):
        raise ValueError("YAML has read this commit as a number. Put it in quotes")
    return value


Revision = Annotated[str, BeforeValidator(_revision), Field(min_length=1)]


class AppTask(Strict):
    name: str = Field(min_length=1, description="The task's name in the results.")
    spec: str = Field(pattern=r"\S", description="The text of the spec.")
    hidden: str = Field(description="The hidden checks, as Markdown in the form of a spec's examples.")


class ProjectTask(Strict):
    name: str | None = Field(None, description="By default, the repository's name and the commit.")
    repository: str = Field(min_length=1, description="A folder, from the suite's file, or a URL.")


class ChangeTask(ProjectTask):
    request: str = Field(pattern=r"\S", description="What the team is asked to do.")
    commit: Revision | None = Field(None, description="Where it starts. By default, the parent of `fix`.")
    fix: Revision | None = Field(None, description="A commit that solves it, and whose tests are the hidden ones.")
    tests: Names = Field([], description="Hidden test files, or folders that are laid over the project.")

    @model_validator(mode="after")
    def _has_a_start(self) -> Self:
        if not (self.commit or self.fix):
            raise ValueError("give commit, fix or both")
        return self


class ReviewTask(ProjectTask):
    commit: Revision = Field(description="The last commit of the change.")
    base: Revision | None = Field(None, description="What it is compared with. By default, its parent.")
    undo: bool = Field(False, description="The commit is a fix. Review its undoing, without its tests.")
    buggy: bool | None = Field(None, description="Whether the review should block. Required unless `undo` is true.")
    description: str | None = Field(None, description="In place of the commits' messages.")

    @model_validator(mode="after")
    def _has_a_label(self) -> Self:
        if self.buggy is None and not self.undo:
            raise ValueError("say whether the change is buggy, with 'buggy: true' or 'buggy: false'")
        return self


class Suite(Strict):
    version: Literal[1] = Field(1, description="The format's version.")
    apps: list[AppTask] = Field([], description="Tasks for `devteam build`.")
    changes: list[ChangeTask] = Field([], description="Tasks for `devteam change`.")
    reviews: list[ReviewTask] = Field([], description="Tasks for `devteam review`.")
    humanevalpack: str | None = Field(
        None, description="A HumanEvalPack file, each of whose functions gives two reviews."
    )
    skip: NonNegativeInt = Field(0, description="How many of those functions to leave out, in a seeded order.")

    @model_validator(mode="after")
    def _has_tasks(self) -> Self:
        if not (self.apps or self.changes or self.reviews or self.humanevalpack):
            raise ValueError("there is no task. List some under apps, changes or reviews")
        return self
