"""Runs mini-swe-agent on the changes of an experiment, in devteam's sandbox, and scores it on the same hidden checks.

Run: uv run --with mini-swe-agent python -m benchmarks.lone_agent EXPERIMENT.yaml OUT --model NAME [--base-url URL].
The name is LiteLLM's, such as openai/gpt-5. It adds rows to OUT/results.jsonl, and skips the tasks that have one.
"""

import argparse
import json
import os
import shutil
import time
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import Any

from devteam.checks.evaluator import Evaluator
from devteam.checks.evidence import Evidence, ProjectConfig
from devteam.checks.shell import Shell
from devteam.checks.suite import open_suite
from devteam.core.result import Tally
from devteam.core.secrets import Secrets
from devteam.core.settings import Settings, resolve_settings
from devteam.environment.detect import fitted_settings
from devteam.experiments.design import load_design
from devteam.experiments.results import RESULTS_FILE, Row, read_rows, write_rows
from devteam.experiments.scoring import score_change
from devteam.experiments.tasks import Task, check_out
from devteam.sandbox.protocol import Files
from devteam.storage.event_log import EventLog
from devteam.team.schema import App
from devteam.workspace.repository import Repository, applied

AGENT, TRAJECTORY = "mini-swe-agent", ".git/trajectory.json"
_SUBMITS, _MOST_STEPS = "COMPLETE_TASK_AND_SUBMIT_FINAL_OUTPUT", 60


class SandboxEnvironment:
    """mini-swe-agent's commands run where a role's do: with the project's packages, and no network or history."""

    def __init__(self, shell: Shell, files: Files) -> None:
        self._shell, self.files = shell, files

    def execute(self, action: dict[str, Any]) -> dict[str, Any]:
        from minisweagent.exceptions import Submitted

        ran = self._shell.run(action.get("command", ""), self.files, "output")
        self.files = applied(ran.changes, self.files)
        if ran.output.strip().startswith(_SUBMITS):
            raise Submitted({"role": "exit", "content": "", "extra": {"exit_status": "Submitted", "submission": ""}})
        is_broken = ran.exit_code is None
        return {
            "output": ran.output,
            "returncode": -1 if is_broken else ran.exit_code,
            "exception_info": ran.ending * is_broken,
        }

    def get_template_vars(self) -> dict[str, str]:
        return {"system": "Linux", "release": "", "version": "", "machine": ""}

    def serialize(self) -> dict[str, Any]:
        return {}


def solved_alone(task: Task, settings: Settings, out: Path, model: str, base_url: str | None) -> Row:
    from minisweagent.agents.default import DefaultAgent
    from minisweagent.config import get_config_from_spec
    from minisweagent.models.litellm_model import LitellmModel

    run, began = f"runs/{AGENT}-{task.name}", time.monotonic()
    shutil.rmtree(out / run, ignore_errors=True)
    base, repository = check_out(task, out / run), Repository(out / run)
    files, config = repository.files(base), get_config_from_spec("mini.yaml")
    config["model"]["model_kwargs"] |= {"api_base": base_url, "timeout": 3600}
    with ExitStack() as resources:
        log = EventLog(None, None, Secrets())
        opener = partial(open_suite, fitted_settings(settings, files, ""), App(), log, resources)
        evidence = Evidence(app=App(kind="terminal"), spec="", project=ProjectConfig(base=base))
        shell = Shell(Evaluator(repository, opener, log, installs=True), evidence, repository.ignored)
        environment = SandboxEnvironment(shell, files)
        options = config["agent"] | {"step_limit": _MOST_STEPS, "output_path": out / run / TRAJECTORY}
        agent = DefaultAgent(LitellmModel(model_name=model, **config["model"]), environment, **options)
        has_submitted = agent.run(task.spec)["exit_status"] == "Submitted"
    left = environment.files
    changes = {path: left.get(path) for path in {*files, *left} if files.get(path) != left.get(path)}
    commit = repository.commit(base, changes, AGENT, "The solution")
    repository.git("reset", "--quiet", "--hard", commit)
    seconds = round(time.monotonic() - began, 2)
    total, failed = score_change(task, settings, App(), repository, commit)
    usages = [response["usage"] for response in responses_in(out / run)]
    return Row(
        id=run,
        run=run,
        task=task.name,
        team=AGENT,
        arm=AGENT,
        seed=0,
        model=model,
        verdict="passed" if has_submitted else "stopped",
        solved=not failed,
        hidden=Tally(passed=total - len(failed), total=total),
        failed_checks=failed[:50],
        calls=len(usages),
        tokens=sum(usage["total_tokens"] for usage in usages),
        prompt_tokens=sum(usage["prompt_tokens"] for usage in usages),
        seconds=seconds,
    )


def responses_in(run: Path) -> list[dict[str, Any]]:
    messages = json.loads((run / TRAJECTORY).read_text("utf-8"))["messages"]
    return [message["extra"]["response"] for message in messages if "response" in message.get("extra", {})]


def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("experiment", type=Path)
    parser.add_argument("out", type=Path)
    parser.add_argument("--model", required=True)
    parser.add_argument("--base-url")
    parser.add_argument("--workers", type=int, default=1)
    options = parser.parse_args()
    os.environ |= {"MSWEA_COST_TRACKING": "ignore_errors", "LITELLM_LOCAL_MODEL_COST_MAP": "True"}
    out, settings = options.out.resolve(), resolve_settings({})
    out.mkdir(parents=True, exist_ok=True)
    rows, design = read_rows(out / RESULTS_FILE), load_design(options.experiment, {"model": "local"})
    tasks = {trial.task.name: trial.task for trial in design.trials}
    waiting = [task for name, task in tasks.items() if all(row.task != name for row in rows)]
    with ThreadPoolExecutor(options.workers) as workers:
        work = partial(solved_alone, settings=settings, out=out, model=options.model, base_url=options.base_url)
        started = {workers.submit(work, task): task for task in waiting}
        for done in as_completed(started):
            if error := done.exception():
                print(f"{started[done].name} did not run: {error!r}", flush=True)
                continue
            rows.append(row := done.result())
            write_rows(out / RESULTS_FILE, rows)
            print(f"{row.task}: {'solved' if row.solved else 'unsolved'}, {row.tokens:,} tokens", flush=True)


if __name__ == "__main__":
    main()
