"""Where the team and the examples leave it open, the designer says what kind of app it is, and in which language."""

from devteam.checks.packaging import PYPROJECT
from devteam.spec.app_kind import chosen_app
from devteam.workflow.context import ChainContext
from devteam.workflow.scaffold import first_texts


def settle_app(context: ChainContext, role: str, design: str) -> None:
    evidence = context.state.evidence
    if not context.state.is_app_open:
        return
    context.state.is_app_open = False
    if not (app := chosen_app(design)):
        context.log.notice(f"The {role} named no kind of app, so it is a {evidence.app.kind or 'terminal'} app.")
        return
    evidence.app = app.model_copy(update={"packages": evidence.app.packages})
    context.run.suite.require(evidence.app)
    context.log.notice(f"The {role} chose a {app.kind} app in {app.language}: {app.command or app.entry}.")
    texts = first_texts(evidence, context.team, {})
    context.commit({} if PYPROJECT in texts else {PYPROJECT: None}, "devteam", "Remove the Python packaging")
    context.commit_texts(texts, "devteam", f"Set up a {app.kind} app")
