"""What an experiment file may say."""

from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, NonNegativeInt, PositiveInt, model_validator

from devteam.run.schema import Strict


def _listed(value: Any) -> Any:
    return [value] if isinstance(value, str) else value


def _seeds(value: Any) -> Any:
    return list(range(value)) if type(value) is int and value <= 10_000 else value


Names = Annotated[list[str], BeforeValidator(_listed, json_schema_input_type=list[str] | str)]
Seeds = Annotated[list[NonNegativeInt], BeforeValidator(_seeds, json_schema_input_type=list[int] | int)]


class Experiment(Strict):
    version: Literal[1] = Field(1, description="The format's version.")
    suite: Names = Field([], description="Shipped suites by name, folders of apps, or HumanEval-format files.")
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
    budget_tokens: PositiveInt | None = Field(None, description="For one trial. What it has by then is scored.")
    cache: bool = Field(False, description="Whether a call that was made before is answered from the reply cache.")

    @model_validator(mode="after")
    def _has_one_subject(self) -> Self:
        if (bool(self.suite), bool(self.teams)) != (not self.world, not self.world):
            raise ValueError("give both suite and teams, or else a world")
        for key in ("teams", "seeds", "models", "suite"):
            if len(set(getattr(self, key))) < len(getattr(self, key)):
                raise ValueError(f"{key}: an entry is given twice. Remove one")
        return self
