"""The last step: finish the repository, check the commit that is delivered, and give the verdict."""

import shlex

from devteam.chain.lessons import learn
from devteam.chain.state import State
from devteam.chain.workshop import README_FILE, Workshop
from devteam.checks.verdict import judge
from devteam.run.result import Result
from devteam.sandbox.protocol import File
from devteam.team.schema import USERS_NOTES

SCREENSHOT = "docs/screenshot.png"


def deliver(shop: Workshop, state: State) -> None:
    if not makes_code(shop):
        state.result = _failure(state.abandoned) if state.abandoned else _completion(state)
    elif not state.written:
        empty = "The change is empty: no file of the project differs." if shop.changing else "No code was written."
        state.result = _failure(state.abandoned or empty)
    else:
        state.result = _verdict(shop, state)
    result = state.result
    result.commit, result.tasks, result.fallbacks = state.head, state.tasks, state.fallbacks
    open_findings = [f"A review finding stays open: {found.problem}" for found in state.findings]
    result.reason = " ".join([result.reason, *dict.fromkeys(state.caveats + open_findings)])
    if makes_code(shop):
        shop.runtime.folder.write("evidence", state.plan, shop.log.secrets)
    if shop.changing:
        _land(shop, state, result)
    if state.written:
        learn(shop, state, result.verdict == "passed")


def makes_code(shop: Workshop) -> bool:
    return shop.changing or any(phase.produces in ("files", "checks") for phase in shop.team.phases)


def _verdict(shop: Workshop, state: State) -> Result:
    if not shop.changing:
        _finish_documents(shop, state)
    shop.ship_tests(state, shop.team.judge or "devteam", "Mark the disputed tests")
    base, files = shop.base_files if shop.changing else None, shop.files(state.head)
    result = judge(shop.report(state), files, base, lambda other: shop.observe(state, other).checks)
    is_empty = base is not None and all(files.get(path) == base.get(path) for path in state.written)
    if is_empty or state.abandoned:
        result.verdict, result.exit_code = "failed", 1
        result.reason = state.abandoned or "The change is empty: no file of the project differs."
    if result.verdict == "failed" and state.package_problem:
        result.reason += f" {state.package_problem}"
    if state.plan.app.entry in files:
        result.run_command = _run_command(state)
    return result


def _finish_documents(shop: Workshop, state: State) -> None:
    files = shop.files(state.head)
    readme = (files[README_FILE].text or "") if README_FILE in files else ""
    additions: dict[str, str | File] = {}
    if state.plan.packages:
        if "requirements.txt" not in files:
            additions["requirements.txt"] = "".join(f"{line}\n" for line in state.plan.packages)
        if "requirements.txt" not in readme:
            readme += "\n## Packages\n\n```sh\npip install -r requirements.txt\n```\n"
    if picture := shop.observe(state, files).screenshot:
        additions[SCREENSHOT] = File(picture)
        readme += f"\n![The app's window]({SCREENSHOT})\n"
    shop.commit(state, additions | {README_FILE: readme}, "devteam", "Complete the README")


def _run_command(state: State) -> str:
    for session in state.plan.examples[:1]:
        if len(session[0]) == 1 and "\n" not in session[0][0].line and state.plan.app.kind != "web":
            return session[0][0].line
    return f"{state.plan.app.interpreter} {shlex.quote(state.plan.app.entry)}"


def _land(shop: Workshop, state: State, result: Result) -> None:
    assert shop.job.base
    result.branch = shop.own_branch if state.head != shop.job.base else None
    if result.verdict != "passed":
        return
    if obstacle := shop.repository.fast_forward(shop.job.branch, shop.job.base, state.head):
        result.reason += f" It was not merged, as {obstacle}. Run: git merge {shop.own_branch}"
    else:
        shop.repository.ask("update-ref", "-d", f"refs/heads/{shop.own_branch}")
        result.branch = shop.job.branch


def _failure(reason: str) -> Result:
    return Result(verdict="failed", reason=reason, exit_code=1)


def _completion(state: State) -> Result:
    texts = ", ".join(name for name in state.notes if name != USERS_NOTES)
    return Result(verdict="completed", reason=f"This team writes no code. It wrote: {texts}.", exit_code=0)
