"""Runs a command under the live display, then shows its result and exits with its code."""

import re
import shlex
import shutil
import sys
import textwrap
from collections import Counter
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import NoReturn

import typer

import devteam
from devteam.cli.output import plain, report_error, say, stderr, tell
from devteam.cli.progress import Terminal
from devteam.core.errors import INTERRUPTED, DevteamError, Terminated
from devteam.core.result import Check, Learned, NotTaken, Result, Topic, Understood
from devteam.core.secrets import Secrets
from devteam.core.text import counted, shorten
from devteam.reviewing.formats import FORMATS
from devteam.reviewing.summary import shown_difference

_STYLES = {"passed": "bold green", "failed": "bold red", "stopped": "bold yellow", "completed": "bold"}
_WHOSE = {
    "example": "your examples",
    "command": "your commands",
    "existing": "your tests",
    "test": "the team's tests",
    "smoke": "smoke tests",
}
_SHOWN_FAILURES, _SHOWN_SURVIVORS, _SHOWN_LINES = 3, 15, 7


def run_and_exit(
    start: Callable[..., Result], as_json: bool, is_verbose: bool, *, interactive: bool = False, output: str = "text"
) -> NoReturn:
    """`start` takes `on_event`, and `ask` if the run is interactive. An error or an interrupt is a `stopped` result."""
    result = _run(start, interactive, is_verbose)
    while message := _word_to_the_team(result):
        assert result.dir
        result = _run(partial(devteam.resume, result.dir, message=message), True, is_verbose)
    if as_json or result.verdict == "stopped" or result.command == "review":
        _print_report(result, "json" if as_json else output)
    elif result.command == "compare":
        _show_comparison(result)
    else:
        _show(result, is_verbose)
    raise typer.Exit(result.exit_code)


def _run(start: Callable[..., Result], interactive: bool, is_verbose: bool) -> Result:
    with Terminal(is_verbose=is_verbose) as terminal:
        if interactive and sys.stdin.isatty():
            start = partial(start, ask=terminal.ask)
        elif interactive:
            tell("There is no terminal to ask in, so the run goes on without questions.", "yellow")
        try:
            return start(on_event=terminal)
        except KeyboardInterrupt as interrupt:
            result = terminal.result or Result(verdict="stopped", reason="Interrupted.", exit_code=INTERRUPTED)
            return result.model_copy(update={"reason": "Terminated."}) if isinstance(interrupt, Terminated) else result
        except DevteamError as error:
            return Result(verdict="stopped", reason=Secrets().redact(str(error)), exit_code=error.exit_code)


def _word_to_the_team(result: Result) -> str:
    """After Ctrl-C in a terminal, the user may say something and go on."""
    can_listen = result.dir and result.command in ("build", "change", "write")
    if not (can_listen and result.headline == "Interrupted." and sys.stdin.isatty() and sys.stderr.isatty()):
        return ""
    try:
        stderr.print(plain("\nPaused. Say something to the team and go on, or press Enter to stop > ", "cyan"), end="")
        return sys.stdin.readline().strip()
    except KeyboardInterrupt:
        return ""


def _print_report(result: Result, output: str) -> None:
    """A stopped run prints what it found, but no report file, which a CI system could take for a whole one."""
    if result.verdict == "stopped":
        report_error(result.reason)
        if result.dir:
            tell(f"The run stopped, and nothing is lost. Continue with: devteam resume {_shown(result.dir)}")
        if output != "json" and not (result.findings and output in ("text", "github")):
            return
    if result.posted is False and output == "text":
        output = "github"  # The annotations, and then the text.
    elif result.posted is False and output != "github":
        print(FORMATS["github"](result), file=sys.stderr)  # A runner reads them there too, and stdout is a report.
    print(FORMATS[output](result))


def _show_comparison(result: Result) -> None:
    say(result.reason, "bold")
    for difference in [one for one in result.differences if one.is_promised]:
        say(f"\n{difference.place}", "bold")
        say(textwrap.indent(difference.snippet.replace("\n\n", "\n").rstrip(), "    "))
        say(f"  before  {difference.before}", "red")
        say(f"  after   {difference.after}", "green")
    if others := sum(not one.is_promised for one in result.differences):
        say(f"\nNot counted: {others} more on inputs that the code does not promise to take, which --json lists.")
    if result.compared and result.compared.unreached:
        say(f"\nNot reached: {', '.join(result.compared.unreached)}", "yellow")


def _show(result: Result, is_verbose: bool) -> None:
    """The verdict, what was shown, what else changed, what is weak, the cost, and what to do next."""
    say(f"\n{result.verdict}: {result.headline}", _STYLES[result.verdict])
    if result.understood:
        _show_understood(result.understood, result.not_taken)
    _show_evidence(result)
    _show_changes(result, is_verbose)
    _show_weaknesses(result)
    _row("Account", result.account and f"The programmer says, unchecked: {result.account}")
    _row("Note", _remarks(result, "note"))
    _row("Tasks", "\n".join(f"[{'x' if task.done else ' '}] {task.title}" for task in result.tasks))
    _row("Packages", ", ".join(result.packages) if result.command == "build" else "")
    _row("Figures", "\n".join(f"{k} {'n/a' if v is None else f'{v:.3g}'}" for k, v in result.figures.items()))
    _row("Learned", _learned(result.learned))
    for record in [record for record in result.learned if record.check]:
        _row("For CI", f"{record.check}\nThat fails on the change before your feedback, and passes on it now.")
    _show_spending(result, is_verbose)
    _show_places(result)


def _show_evidence(result: Result) -> None:
    disputed = {dispute.id for dispute in result.disputed}
    checks = [check for check in result.checks if check.id not in disputed or check.crashed]
    for check in [check for check in checks if not check.passed][:_SHOWN_FAILURES]:
        expected = f"expected:\n{check.expected}\ngot:" if check.expected else check.title
        _row("Failing", f"{expected}\n{shorten(check.actual, 600)}")
    _row("Tests", _counts(checks) if result.checks else "")
    _row("Shown", _remarks(result, "shown"))
    _row(
        "Linters", ", ".join(f"{one.name}: {counted(one.errors, 'new error')}" for one in result.linters if one.errors)
    )


def _show_changes(result: Result, is_verbose: bool) -> None:
    changed = [_remarks(result, "changed")]
    for difference in result.side_effects:
        changed.append(f"{difference.place or 'At an unknown line'}: {difference.reason}".strip(": "))
        lines = shown_difference(difference).split("\n")
        is_short = is_verbose or len(lines) <= _SHOWN_LINES
        changed.append(textwrap.indent("\n".join(lines if is_short else ["...", *lines[1 - _SHOWN_LINES :]]), "  "))
    _row("Changed", "\n".join(changed))
    for question in result.questions:
        other = " or ".join(option for option in question.options if option != question.chosen)
        chosen, other = (answer.replace("\n", "\n" + " " * 8) for answer in (question.chosen, other))
        _row("Question", f"{question.text}\n{question.input.strip()}\nchosen  {chosen}\nand not {other}")
    if result.proposed_tests:
        _row("Proposed", shorten(result.proposed_tests.diff, 6_000))


def _show_weaknesses(result: Result) -> None:
    _row("Weak", _remarks(result, "weak"))
    if survivors := result.strength and result.strength.survivors:
        lines = [f"{bug.path}:{bug.line} {bug.change}" for bug in survivors[:_SHOWN_SURVIVORS]]
        more = [f"and {len(survivors) - len(lines)} more, which --json lists"] if survivors[len(lines) :] else []
        _row("Uncaught", "\n".join(lines + more))
    _row("Not run", "\n".join(f"{entry.path}: {entry.cause}" for entry in result.not_run))
    for dispute in [dispute for dispute in result.disputed if dispute.quote]:  # The others are shown as questions.
        test = shorten(dispute.test, 300) if dispute.test.startswith("$ ") else dispute.id
        _row("Disputed", f"{test}\nset aside, as {dispute.grounds}")
    for finding in [finding for finding in result.findings if finding.is_older]:
        _row("Older bug", f"{finding.path}:{finding.line}\n{finding.steps or finding.test.strip()}\n{finding.evidence}")
    _row("Advice", "\n".join(f"{one.path}:{one.line} {one.text}" for one in result.advice))


def _show_places(result: Result) -> None:
    if result.checks:
        commit = f"{result.commit[:7]}{f' on {result.branch}' if result.branch else ''}" if result.commit else ""
        _row("Commit", f"{commit or 'the working tree'}, tested in the {result.sandbox} sandbox")
    elif result.branch:
        _row("Branch", result.branch)
    _row("Opened", result.pull_request or "")
    _row("Script", _shown(result.script) if result.script else "")
    _row("Report", _shown(result.report) if result.report else "")
    if not result.dir or result.report or result.pull_request or result.proposed_tests:
        return
    place, commands = _shown(result.dir), []
    if result.run_command and result.command == "build":
        commands.append(f"cd {place} && {_for_this_machine(result.run_command, result)}")
    if result.command in ("build", "change"):
        commands += [f"devteam view {place}", f'devteam revise {place} "what should be different"']
    _row("Next", "\n".join(commands))


def _remarks(result: Result, topic: Topic) -> str:
    return "\n".join(remark.text for remark in result.remarks if remark.topic == topic)


def _learned(records: list[Learned]) -> str:
    """One line: a lone record in full, or else how many there are of each kind."""
    if len(records) == 1:
        return " ".join(records[0].text.split())
    counts = [counted(count, kind) for kind, count in Counter(record.kind for record in records).items()]
    return f"{', '.join(counts)}, which 'devteam memory list' shows" if counts else ""


def _show_spending(result: Result, is_verbose: bool) -> None:
    if result.calls:
        tokens = result.prompt_tokens + result.completion_tokens
        total = f"{f'{tokens:,} tokens' if tokens else 'tokens unknown'}, {_money(result.cost)}"
        _row("Cost", f"{counted(result.calls, 'call')} to {result.model}, {total}, {result.seconds:.0f} s")
    for part in result.spending if is_verbose else []:
        tokens = part.prompt_tokens + part.completion_tokens
        _row("", f"{part.role}, {part.phase}: {tokens:,} tokens, {_money(part.cost)}")


def _show_understood(understood: Understood, not_taken: list[NotTaken]) -> None:
    doubt = ", unless the designer chooses otherwise" if understood.is_open else ""
    _row("Kind", f"{understood.kind}, in {understood.language}{doubt}")
    for label, name in (("Entry", understood.entry), ("Module", understood.module), ("Command", understood.command)):
        _row(label, name or "")
    _row("Examples", "\n\n".join(understood.examples) or "none")
    _row("Not taken", "\n".join(f"line {entry.line}, as {entry.reason}: {entry.text}" for entry in not_taken))


def _for_this_machine(command: str, result: Result) -> str:
    """Adapts a command from the sandbox, which has a `python` and the app's packages, to the user's machine."""
    python = "python" if shutil.which("python") else "python3"
    if result.packages and result.dir and (result.dir / "requirements.txt").is_file():
        if shutil.which("uv"):
            python = "uv run --no-project --with-requirements requirements.txt python"
        else:
            return f"{python} -m venv .venv && . .venv/bin/activate && pip install -r requirements.txt && {command}"
    return re.sub(r"(^|[|;&] )python3?(?= )", rf"\1{python}", command)


def _counts(checks: list[Check]) -> str:
    counts = []
    for kind, whose in _WHOSE.items():
        if passes := [check.passed for check in checks if check.kind == kind]:
            counts.append(f"{whose} {sum(passes):,}/{len(passes):,}")
    return ", ".join(counts) or "none"


def _row(label: str, text: str) -> None:
    """A row without text is left out."""
    if text := text.strip("\n"):
        say(f"  {label:<9} {textwrap.indent(text, ' ' * 12)[12:]}")


def _money(cost: float | None) -> str:
    return "cost unknown" if cost is None else f"${cost:.4f}" if cost else "no cost"


def _shown(path: Path) -> str:
    return shlex.quote(str(path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path))
