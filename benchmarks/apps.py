"""Builds apps with a real model, then scores each on hidden checks that no prompt has seen.

An app is a folder with `spec.md`, and `hidden.md` in the form of a spec's examples.
"""

import argparse
import uuid
from contextlib import closing
from pathlib import Path

import devteam
from devteam.checks.bench import Bench
from devteam.checks.plan import Plan
from devteam.checks.sessions import sessions_in
from devteam.cli.progress import Terminal
from devteam.run.events import EventLog
from devteam.run.secrets import Secrets
from devteam.run.settings import resolve_settings
from devteam.sandbox.choose import open_sandbox
from devteam.team.schema import App
from devteam.workspace.repository import Repository


def hidden_score(built: Path, hidden: str) -> str:
    settings, log = resolve_settings({}), EventLog(None, None, Secrets())
    plan = Plan(app=App(kind="terminal"), spec="", examples=sessions_in(hidden, App()).sessions)
    with closing(open_sandbox(settings, uuid.uuid4().hex, log)) as sandbox, closing(Repository(built)) as repository:
        checks = Bench(sandbox, settings, log).run(plan, repository.files("HEAD"), {}).checks
    return f"{sum(check.passed for check in checks)}/{len(checks)}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("apps", nargs="+", type=Path)
    parser.add_argument("--out", type=Path, required=True, help="Runs in this folder are resumed, not repeated.")
    parser.add_argument("--team", default="default")
    parser.add_argument("--memory", action="store_true", help="Let roles recall and learn, in DEVTEAM_HOME.")
    arguments = parser.parse_args()
    print("| App | Verdict | Examples | Tests | Disputed | Hidden checks | Calls | Seconds |\n" + "|---" * 8 + "|")
    for app in arguments.apps:
        out = arguments.out / app.name
        with Terminal() as terminal:
            if out.exists():
                result = devteam.resume(out, on_event=terminal)
            else:
                result = devteam.build(
                    app / "spec.md", out=out, team=arguments.team, memory=arguments.memory, on_event=terminal
                )
        tallies = [f"{tally.passed}/{tally.total}" for tally in (result.examples, result.tests)]
        hidden = hidden_score(out, (app / "hidden.md").read_text(encoding="utf-8"))
        cells = [app.name, result.verdict, *tallies, len(result.disputed), hidden, result.calls, round(result.seconds)]
        print(f"| {' | '.join(map(str, cells))} |", flush=True)


if __name__ == "__main__":
    main()
