"""What a new app's repository holds besides its code and tests: a README, packaging and a `.gitignore`."""

import re
import shlex

from devteam.checks.evidence import Evidence
from devteam.checks.packaging import PYPROJECT, is_installed, pyproject, test_packages, with_dependencies
from devteam.checks.readme import README_FILE
from devteam.checks.report import traced_requirements
from devteam.checks.runners.startup import WEB_PORT
from devteam.checks.shipping import requirements_table
from devteam.core.fences import fence
from devteam.environment.manifests import PYTHON_MANIFESTS, text_at
from devteam.environment.packages import installable
from devteam.environment.python.needs import modules_of, name_of, requirement_in
from devteam.sandbox.protocol import File, Files
from devteam.scaffold.data_files import data_files
from devteam.spec.reading import title_of
from devteam.spec.sessions import transcript
from devteam.team.profiles import leading_role
from devteam.team.schema import Team
from devteam.workflow.context import SPEC_FILE, ChainContext
from devteam.workspace.source import app_sources, imported_modules

SCREENSHOT, REQUIREMENTS_FILE = "docs/screenshot.png", "docs/requirements.md"
IGNORED = "__pycache__/\n.pytest_cache/\n.devteam/\n.venv/\ndist/\n"
_CREDIT = f"Written by language models, through devteam, from [the spec]({SPEC_FILE})."


def first_texts(evidence: Evidence, team: Team, supplied: Files) -> dict[str, str]:
    """Also notes in the evidence whether the app must install. The user's own packaging is left to itself."""
    app, texts = evidence.app, {README_FILE: _first_readme(evidence)}
    is_ours = app.is_python and supplied.keys().isdisjoint(PYTHON_MANIFESTS)
    evidence.project.must_install = is_ours and is_installed(app)
    if evidence.project.must_install or (is_ours and not supplied and leading_role(team).profile != "small"):
        texts[PYPROJECT] = pyproject(app, title_of(evidence.spec))
    return texts


def note_packages(context: ChainContext) -> None:
    """Before the checks run, so that they run on the files that are delivered."""
    files, packages = context.files, context.state.evidence.project.packages
    if context.changing or not context.state.written:
        return
    given = text_at(files, "", "requirements.txt")
    listed = _without_idle_lines(context, given)
    missing = [line for line in packages if re.split(r"[^\w.-]", line)[0].lower() not in listed.lower()]
    text = "".join(f"{line}\n" for line in listed.splitlines() + missing)
    texts = {"requirements.txt": text} if missing or listed != given else {}
    if packages and PYPROJECT in files and not context.state.evidence.project.start:
        texts[PYPROJECT] = with_dependencies(files[PYPROJECT].text or "", packages)
    context.commit_texts(texts, "devteam", "List the packages")


def _without_idle_lines(context: ChainContext, listed: str) -> str:
    """A model may list a module of Python's own, or a package that it made up. `pip install -r` would fail on that."""
    evidence = context.state.evidence
    supplied = text_at(context.project.repository.files(evidence.project.start), "", "requirements.txt").splitlines()
    sources = app_sources(context.files).values()
    imported = {module.partition(".")[0].lower() for text in sources for module in imported_modules(text)}
    installed, kept = {"pytest", *map(name_of, evidence.project.packages)}, []
    for line in listed.splitlines(keepends=True):
        is_package = bool(installable([line.strip()], context.files))
        if not requirement_in(line.strip()) or line.strip() in supplied or name_of(line.strip()) in installed:
            kept.append(line)
        elif is_package and modules_of(line.strip()) & imported:
            kept.append(line)  # The code must first do without it.
        elif is_package:
            context.state.caveats.append(f"Not installed: {line.strip()}. No code imports it, so it is not listed.")
    return "".join(kept)


def finish_documents(context: ChainContext) -> None:
    evidence = context.state.evidence
    if [check.id for check in context.evaluate().failing] == [README_FILE]:
        evidence.project.checks_readme = False
        context.commit_texts({README_FILE: _first_readme(evidence)}, "devteam", "Replace a README that is wrong")
        context.state.caveats.append("The team's README had an example that does not hold, so a plain one replaces it.")
    files, report = context.files, context.evaluate()
    readme = _completed((files[README_FILE].text or "") if README_FILE in files else _first_readme(evidence), evidence)
    additions = {}
    if report.screenshot and SCREENSHOT not in context.state.written:
        additions[SCREENSHOT] = File(report.screenshot)
        picture = f"![The app's {'page' if evidence.app.kind == 'page' else 'window'}]({SCREENSHOT})\n\n"
        readme = readme if SCREENSHOT in readme else re.sub(r"(?m)^(?=## )", picture, readme, count=1)
    if (requirements := traced_requirements(report)) and REQUIREMENTS_FILE not in context.state.written:
        additions[REQUIREMENTS_FILE] = File(requirements_table(requirements, evidence).encode())
        readme += (
            "" if REQUIREMENTS_FILE in readme else f"\nThe [requirements]({REQUIREMENTS_FILE}) list their tests.\n"
        )
    additions |= _ignoring(context) | {README_FILE: File(_credited(readme, evidence).encode())}
    context.commit(additions, "devteam", "Complete the README")


def run_command(evidence: Evidence) -> str:
    """One that works in the app's folder, without installing the app."""
    app = evidence.app
    if app.kind == "library":
        return f"python -i -c 'from {app.module} import *'"
    direct = app.model_copy(update={"command": None}).run_command
    for example in [session[0] for session in evidence.user.examples if not app.has_server]:
        lines = [command.line for command in example]
        if not any("\n" in line for line in lines) and not any(command.exit_code for command in example):
            own_name = rf"(^|[|;&] ){re.escape(app.command or chr(0))}(?!\S)"
            return re.sub(own_name, lambda found: found[1] + direct, " && ".join(lines))
    return direct


def _ignoring(context: ChainContext) -> dict[str, File]:
    evaluator, evidence, files = context.project.evaluator, context.state.evidence, context.files
    if not evidence.project.fixtures_file or context.evaluate().failing:
        return {}
    found = data_files(evaluator.suite, evidence, evaluator.prepare(evidence, evaluator.as_run(evidence, files)))
    lines = (files[".gitignore"].text or "").splitlines() if ".gitignore" in files else []
    new = [line for line in [*IGNORED.split(), *found] if line not in lines and line.lstrip("/") not in lines]
    return {".gitignore": File("".join(f"{line}\n" for line in lines + new).encode())} if new else {}


def _first_readme(evidence: Evidence) -> str:
    first = [command for session in evidence.user.examples[:1] for example in session for command in example]
    language = "pycon" if first and first[0].doctest else "console"
    usage = fence(transcript(first), language) if first else fence(run_command(evidence), "sh")
    return _credited(_completed(f"# {title_of(evidence.spec)}\n\n## Run\n\n{usage}\n", evidence), evidence)


def _credited(readme: str, evidence: Evidence) -> str:
    return readme if _CREDIT in readme or evidence.project.start else f"{readme}\n{_CREDIT}\n"


def _completed(readme: str, evidence: Evidence) -> str:
    """With the sections on installing, starting and testing, unless it has its own."""
    app, headings = evidence.app, " ".join(re.findall(r"(?m)^#+ .*", readme)).lower()
    readme = readme.rstrip() + "\n"
    install = (
        "pip install ."
        if evidence.project.must_install
        else "pip install -r requirements.txt" * bool(evidence.project.packages)
    )
    first = f"## Install\n\n{fence(install, 'sh')}\n\n" if install and "install" not in headings else ""
    if app.has_server and app.run_command not in readme and "http.server" not in readme:
        first += f"## Start\n\n{fence(app.run_command, 'sh')}\n\nIt then serves <http://127.0.0.1:{WEB_PORT}>.\n\n"
    before, marker, after = readme.partition("\n## ")
    readme = f"{before}\n{first}{marker.lstrip()}{after}".rstrip() + "\n"
    if not re.search(r"\btest", headings):
        lines = [shlex.join(["pip", "install", *test_packages(app)])]
        lines += ["playwright install chromium"] * (app.kind == "page") + ["pytest", app.test_command or ""]
        readme += f"\n## Test\n\n{fence(chr(10).join(lines), 'sh')}\n"
    return readme
