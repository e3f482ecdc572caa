"""Turns a ChatDev 1.x company configuration into a team file."""

import json
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BaseModel, BeforeValidator, RootModel

from devteam.core.errors import UsageError
from devteam.core.schema import Schema, validate
from devteam.core.text import read_text
from devteam.team.load import checked_team, load_team
from devteam.team.messages import literal, message
from devteam.team.schema import Team, key_of

_CHAIN, _PHASES, _ROLES = "ChatChainConfig.json", "PhaseConfig.json", "RoleConfig.json"
_USUAL_TURNS, _MAX_TURNS, _MAX_ROUNDS = 10, 50, 100
_MARKER = "<INFO>"
_PLACEHOLDER = re.compile(r"(\{\{|\}\}|\{\w+\})")
_VERSION_2 = re.compile(r"""^(["']?graph["']?\s*:|\s+"graph"\s*:)""", re.MULTILINE)
# Placeholders for long material, which has a section of its own in each prompt. Words that point there replace them.
_SHOWN_ABOVE = ("task", "description", "codes", "comments", "test_reports", "unimplemented_file")
_DROPPED = ("ideas", "images", "gui")
# Placeholders for the conclusion of an earlier phase.
_CONCLUSIONS = {
    "modality": "demand_analysis",
    "language": "language_choose",
    "error_summary": "test_error_summary",
    "requirements": "environment_doc",
}
_MATERIAL = {"codes": "files", "comments": "findings", "test_reports": "failures", "unimplemented_file": "stubs"}
_LEFT_OUT = {
    "HumanAgentInteraction": "use --interactive to give feedback",
    "CodeReviewHuman": "use --interactive to give feedback",
    "ArtDesign": "devteam makes no images",
    "ArtIntegration": "devteam makes no images",
}
_FLAGS = {
    "gui_design": "the spec decides whether the app has a window",
    "incremental_develop": "use the team with 'devteam change'",
    "self_improve": "the spec is never rewritten",
    "web_spider": "roles do not search the web",
}
_ALWAYS_ON = {"git_management", "clear_structure"}
Lines = Annotated[list[str], BeforeValidator(lambda value: [value] if isinstance(value, str) else value)]


class _Step(BaseModel, extra="allow"):
    phase: str
    phaseType: Literal["SimplePhase", "ComposedPhase"] = "SimplePhase"
    max_turn_step: int = -1
    need_reflect: str | bool = False
    cycleNum: int = 1
    Composition: list["_Step"] = []


class _Company(BaseModel, extra="allow"):
    chain: list[_Step] | None = None
    recruitments: list[str] = []
    background_prompt: str = ""
    with_memory: str | bool = False


class _Phase(BaseModel):
    assistant_role_name: str | None = None
    user_role_name: str | None = None
    phase_prompt: Lines | None = None


@dataclass
class Imported:
    """A team file's content, and remarks on what could not be carried over."""

    document: dict[str, Any]
    remarks: list[str]


def import_company(folder: Path) -> Imported:
    if not any((folder / name).is_file() for name in (_CHAIN, _PHASES, _ROLES)):
        files = [folder] if folder.is_file() else filter(Path.is_file, sorted(folder.glob("*.y*ml")))
        if workflow := next((file for file in files if _VERSION_2.search(read_text(file))), None):
            raise UsageError(
                f"{workflow} is a ChatDev 2.x workflow, and only 1.x companies can be imported. Write it as a team "
                "file, where agent nodes are phases, fan-out and voting are `parallel`, and code nodes are `run` or "
                "`call`. 'devteam team show debate' prints an example."
            )
        raise UsageError(f"{folder} has none of {_CHAIN}, {_PHASES} and {_ROLES}. Name a company's folder.")
    return _Importer(folder, load_team("chatdev")).run()


class _Importer:
    """Converts one company. Whatever its files leave out comes from the shipped `chatdev` team."""

    def __init__(self, folder: Path, shipped: Team) -> None:
        self._folder, self._shipped, self._remarks = folder, shipped, list[str]()
        self._company = self._read(_CHAIN, _Company)
        phases = self._read(_PHASES, RootModel[dict[str, _Phase]]).root
        self._phases = {_phase_key(name): phase for name, phase in phases.items()}
        self._personas = self._read(_ROLES, RootModel[dict[str, Lines]]).root
        self._roles: dict[str, dict[str, Any]] = {}

    def run(self) -> Imported:
        for key, value in (self._company.model_extra or {}).items():
            if key in _FLAGS and _is_on(value):
                self._remarks.append(f"{key} has no equivalent: {_FLAGS[key]}.")
            elif key not in _FLAGS.keys() | _ALWAYS_ON:
                self._remarks.append(f"{key} is unknown, and was ignored.")
        if self._company.chain is None:
            chain = [self._reworded(step.model_dump(exclude_unset=True)) for step in self._shipped.chain]
        else:
            chain = self._steps(self._company.chain)
        if idle := [name for name in self._company.recruitments if key_of(name) not in self._roles]:
            self._remarks.append(f"These roles speak in no phase, and were left out: {', '.join(idle)}.")
        description = f"Imported from the ChatDev company {self._folder.resolve().name}."
        document = {"version": 1, "description": description, "roles": self._roles, "chain": chain}
        checked_team(document, self._folder)
        return Imported(document, list(dict.fromkeys(self._remarks)))

    def _read(self, name: str, schema: type[Schema]) -> Schema:
        path = self._folder / name
        if not path.exists():
            self._remarks.append(f"There is no {name}, so that part comes from the chatdev team.")
            return schema.model_validate({})
        try:
            return validate(schema, json.loads(read_text(path)), str(path))
        except json.JSONDecodeError as error:
            raise UsageError(f"{path}, line {error.lineno}: not valid JSON ({error.msg}).") from error
        except (ValueError, RecursionError) as error:
            raise UsageError(f"{path} cannot be read: {error}.") from error

    def _steps(self, steps: list[_Step]) -> list[dict[str, Any]]:
        converted = []
        for step in steps:
            self._remarks += [f"{step.phase}: {key} is unknown, and was ignored." for key in step.model_extra or {}]
            if step.phase in _LEFT_OUT:
                self._remarks.append(f"{step.phase} has no equivalent, and was left out: {_LEFT_OUT[step.phase]}.")
            elif step.phaseType == "ComposedPhase" or step.Composition:
                converted += self._loop(step)
            else:
                converted.append(self._phase(step))
        return converted

    def _loop(self, step: _Step) -> list[dict[str, Any]]:
        if step.cycleNum < 1 or not (steps := self._steps(step.Composition)):
            return []
        bounds = {"max": min(step.cycleNum, _MAX_ROUNDS)}
        if step.phase == "CodeCompleteAll":
            return [{"loop": {"until": "no_stubs", **bounds}, "when": "stubs", "steps": steps}]
        if step.phase == "Test":
            return [{"loop": {"until": "checks_hold", **bounds}, "steps": [{"check": "all"}, *steps]}]
        reviews = any(inner.get("produces") == "findings" for inner in steps)
        return [{"loop": {"until": "review_clean", **bounds} if reviews else bounds, "steps": steps}]

    def _phase(self, step: _Step) -> dict[str, Any]:
        key = _phase_key(step.phase)
        usual = next((p.model_dump(exclude_unset=True) for p in self._shipped.phases if p.phase == key), None)
        given = self._phases.get(key)
        if not usual and not (given and given.assistant_role_name and given.phase_prompt):
            raise UsageError(f"{self._folder / _PHASES} does not define the phase {step.phase}. Add it there.")
        if not usual:
            self._remarks.append(f"{step.phase} is a custom phase: its reply is kept as a note. Set 'produces' if not.")
        if _is_on(step.need_reflect):
            self._remarks.append("need_reflect has no equivalent: a dialogue's last turn must give its conclusion.")
        turns = min(step.max_turn_step, _MAX_TURNS) if step.max_turn_step > 0 else _USUAL_TURNS
        return self._reworded((usual or {"phase": key}) | {"turns": turns})

    def _reworded(self, step: dict[str, Any]) -> dict[str, Any]:
        """Gives a step of the shipped team the company's own roles and prompt, where the company has them."""
        if "steps" in step:
            return step | {"steps": [self._reworded(inner) for inner in step["steps"]]}
        if "phase" not in step:
            return step
        given = self._phases.get(step["phase"], _Phase())
        speaker, partner = given.assistant_role_name or step["role"], given.user_role_name or step.pop("with", None)
        step["role"] = self._add_role(speaker, writes=step.get("produces") == "files")
        if partner and step.get("turns", 1) > 1:
            step["with"] = self._add_role(partner, writes=False)
        else:
            step = {key: value for key, value in step.items() if key not in ("with", "turns")}
        if given.phase_prompt:
            text = "\n".join(given.phase_prompt)
            step["prompt"] = self._template(text, speaker)
            mentioned = [material for placeholder, material in _MATERIAL.items() if f"{{{placeholder}}}" in text]
            step["sees"] = list(dict.fromkeys([*step.get("sees", []), *mentioned]))
            if _MARKER in text:
                step["marker"] = _MARKER
        return step

    def _add_role(self, name: str, writes: bool) -> str:
        """Adds a company's role to the team, and returns its key."""
        key = key_of(name)
        if given := next((lines for other, lines in self._personas.items() if key_of(other) == key), None):
            prompt = self._template("\n".join(given), name)
        elif key in self._shipped.roles:
            prompt = self._shipped.roles[key].prompt
        else:
            self._remarks.append(f"The role {name} is not described, so its prompt is only its name.")
            prompt = literal(message("chatdev.undescribed_role", name=name))
        role = self._roles.setdefault(key, {"prompt": prompt, "memory": _is_on(self._company.with_memory)})
        if writes:
            role["writes"] = self._shipped.roles["programmer"].writes
        return key

    def _template(self, text: str, speaker: str) -> str:
        """Turns a ChatDev prompt, which is written for `str.format`, into Jinja."""
        words = {"{{": "{", "}}": "}", "{assistant_role}": speaker, "{chatdev_prompt}": self._company.background_prompt}
        words |= {f"{{{name}}}": message(f"chatdev.{name}") for name in _SHOWN_ABOVE}
        words |= {f"{{{name}}}": "" for name in _DROPPED}
        template, plain = "", ""
        for piece in _PLACEHOLDER.split(text):
            if piece in words or not _PLACEHOLDER.fullmatch(piece):
                plain += words.get(piece, piece)
            elif phase := _CONCLUSIONS.get(piece[1:-1]):
                fallback = "app.language" if piece == "{language}" else '""'
                template += literal(plain) + f'{{{{ notes.get("{phase}", {fallback}) }}}}'
                plain = ""
            else:
                self._remarks.append(f"The placeholder {piece} has no equivalent, and stays as it is.")
                plain += piece
        return (template + literal(plain)).strip()


def _phase_key(name: str) -> str:
    return key_of(re.sub(r"(?<=[a-z0-9])(?=[A-Z])", " ", name)).replace("-", "_")


def _is_on(flag: Any) -> bool:
    return str(flag).strip().lower() == "true"
