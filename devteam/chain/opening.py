"""The first state of a chain: a new app's first commit, or an existing project's baseline."""

from devteam.chain.dependencies import users_packages
from devteam.chain.state import State
from devteam.chain.tester_files import unused_path
from devteam.chain.workshop import BRIEF_FILE, README_FILE, SPEC_FILE, Workshop
from devteam.checks import shipping
from devteam.checks.bench import guarded
from devteam.checks.plan import EXAMPLES_FILE, Plan
from devteam.checks.sessions import sessions_in, transcript
from devteam.checks.spec import fitted_app, title_of
from devteam.run.errors import Unavailable
from devteam.run.events import Committed
from devteam.run.folder import FOLDER_NAME, REPORT_FILE
from devteam.sandbox.protocol import File
from devteam.team.schema import USERS_NOTES, App
from devteam.workspace.fences import fence
from devteam.workspace.paths import is_runnable_test


def first_plan(shop: Workshop) -> Plan:
    job, app = shop.job, app_of(shop)
    found = sessions_in(job.spec, app)
    examples = sum(map(len, found.sessions))
    shop.log.notice(
        f"Took {examples} example{'' if examples == 1 else 's'} from the {'request' if shop.changing else 'spec'}."
    )
    for line in found.left_out:
        shop.log.notice(f"Not an example, as it does not run the app: $ {line}")
    packages = sorted(users_packages(shop).values())
    return Plan(app=app, spec=job.spec, examples=found.sessions, commands=job.checks, base=job.base, packages=packages)


def app_of(shop: Workshop) -> App:
    app = fitted_app(shop.team.app, shop.job.spec)
    if shop.changing and not shop.team.app.kind:
        # A request says little about the kind of project; the run that built it knew.
        app.kind = shop.job.kind
        app.entry = shop.job.entry if shop.job.entry and app.entry not in shop.base_files else app.entry
    return app


def open_new_app(shop: Workshop) -> State:
    plan = first_plan(shop)
    if command := shop.runtime.settings.test_command:
        plan.commands = [*plan.commands, shop.log.secrets.redact(command)]
    texts = {SPEC_FILE: plan.spec, README_FILE: readme(plan), ".gitignore": "__pycache__/\n.pytest_cache/\n.devteam/\n"}
    texts |= {"pytest.ini": "[pytest]\npythonpath = .\n"} | shipping.test_files(plan)
    return _first_commit(shop, plan, texts, "Spec")


def open_text(shop: Workshop) -> State:
    """For a team that writes no code."""
    plan, notes = Plan(app=shop.team.app, spec=shop.job.spec), shop.job.notes
    texts = {BRIEF_FILE: plan.spec, ".gitignore": f"{FOLDER_NAME}/\n{REPORT_FILE}\n"}
    state = _first_commit(shop, plan, texts | ({f"docs/{USERS_NOTES}.md": notes} if notes else {}), "Brief")
    state.notes = {USERS_NOTES: notes.strip()} if notes else {}
    return state


def _first_commit(shop: Workshop, plan: Plan, texts: dict[str, str], label: str) -> State:
    files = {path: File(text.encode()) for path, text in texts.items()}
    state = State(plan=plan, head=shop.repository.commit(None, files, "user", f"{label}: {title_of(plan.spec)}"))
    shop.move_to(state, state.head)
    shop.log.emit(Committed(commit=state.head, role="user", paths=sorted(files)))
    return state


def open_change(shop: Workshop) -> State:
    assert shop.job.base
    plan, files = first_plan(shop), shop.base_files
    plan.examples_file = unused_path(EXAMPLES_FILE, files)
    plan.hidden = sorted(shop.repository.ignored(files))
    plan.test_files = {path: files[path].text or "" for path in shop.job.update_tests}
    plan.suite_command = shop.log.secrets.redact(shop.runtime.settings.test_command or "") or plan.app.test_command
    if shop.runtime.settings.test_command or any(map(is_runnable_test, files.keys() - plan.own_paths)):
        plan.existing = _passing_tests(shop, plan)
    else:
        shop.log.notice("The project has no tests, so only the new checks guard this change.", warning=True)
    if shop.repository.is_dirty():
        shop.log.notice("The team works from your last commit. Uncommitted work is neither seen nor touched.")
    state = State(plan=plan, head=shop.job.base)
    shop.ship_tests(state, "user", "Add the request's examples as tests")
    return state


def _passing_tests(shop: Workshop, plan: Plan) -> list[str]:
    bench, files = shop.runtime.bench, shop.base_files
    shop.log.progress("running the project's tests")
    bench.equip(plan, files)
    kept = {path: file for path, file in guarded(plan, files, files).items() if path not in plan.own_paths}
    run = bench.project_suite(kept, plan.suite_command)
    if run.ran_nothing:
        raise Unavailable(
            f"The project has tests, but none could run:\n{run.complaint}\n"
            "Give --test-command, or an --image that has what they need."
        )
    passing = [name for name, test in run.tests.items() if test.passed]
    shop.log.notice(f"{len(passing)} of the project's {len(run.tests)} tests pass, and must keep passing.")
    return passing


def readme(plan: Plan) -> str:
    first = [command for session in plan.examples[:1] for example in session for command in example]
    usage = fence(transcript(first), "console") if first else fence(plan.app.run_command, "sh")
    tests = "pip install pytest\npytest" + (f"\n{plan.app.test_command}" if plan.app.test_command else "")
    return (
        f"# {title_of(plan.spec)}\n\nWritten by language models, through devteam, from [the spec]({SPEC_FILE}).\n\n"
        f"## Run\n\n{usage}\n\n## Test\n\n{fence(tests, 'sh')}\n"
    )
