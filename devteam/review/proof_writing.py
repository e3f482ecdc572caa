"""Asks the tester for the test that would prove a finding."""

import posixpath
import re
from dataclasses import replace
from pathlib import PurePosixPath

from devteam.agent.dialogue import answer_in
from devteam.agent.replies.reading import read_reply
from devteam.core.errors import UnusableReply
from devteam.core.result import Finding
from devteam.core.text import is_quoted, shorten
from devteam.environment.detect import PYTEST
from devteam.environment.manifests import project_folder
from devteam.review.context import ReviewContext
from devteam.review.reading import part_size
from devteam.review.state import ReviewState
from devteam.sandbox.protocol import File
from devteam.team.schema import Phase
from devteam.workspace.paths import SCRIPT_SUFFIXES, unused_path
from devteam.workspace.source import defined_names

_ANNOUNCED = re.compile(r"\W*+ANNOUNCED\W*+(.*)", re.DOTALL)
_FEWEST_WORDS = 3


def proof_path(context: ReviewContext, finding: Finding) -> str:
    taken = {*context.project.base_files, *context.repository.submodules(context.job.head)}
    conventions = context.project.conventions(context.evidence, language_of(context, finding) or "Python")
    return unused_path(conventions.path_for(f"review_{finding.fingerprint[:8]}"), taken)


def language_of(context: ReviewContext, finding: Finding) -> str | None:
    """That of its proof."""
    if finding.path.endswith(".py"):
        return "Python"
    suites = context.project.evaluator.environment(context.evidence).suites
    tests = [path for suite in suites for path in suite.tests if path.endswith(SCRIPT_SUFFIXES)]
    if not (finding.path.endswith(SCRIPT_SUFFIXES) and any(suite.framework != PYTEST for suite in suites)):
        return None
    is_typed = [path.endswith(("ts", "tsx")) for path in tests or [finding.path]]
    return "TypeScript" if 2 * sum(is_typed) > len(is_typed) else "JavaScript"


def ask_for_test(context: ReviewContext, state: ReviewState, phase: Phase, finding: Finding) -> tuple[str, str]:
    """The reply and its test, or else the words with which the change announces the behaviour."""
    source, path, scratch = (
        _source(context, state, finding),
        proof_path(context, finding),
        context.scratch_for(phase, state.head),
    )
    module, is_python = _module_of(context, finding, path), path.endswith(".py")

    def parse(reply: str) -> tuple[str, str]:
        if announced := _ANNOUNCED.match(reply):
            if len(announced[1].split()) >= _FEWEST_WORDS and is_quoted(announced[1], context.description):
                return announced[1].strip(), ""
            raise UnusableReply("quote", "The change's description does not say that. Write the test.")
        written = scratch.changes.get(path) if scratch else None
        texts = [written.text] if written else read_reply(reply, {}, path).texts.values()
        tests = [text for text in texts if text and re.search(r"def test" if is_python else r"\b(test|it)\(", text)]
        if len(tests) != 1:
            raise UnusableReply(
                "no-files", f"Give one test file, {path}{', with a function whose name starts with test' * is_python}."
            )
        own = {name for name in defined_names(tests[0]) if not name.startswith("_")}
        if copied := own.intersection(name for name in defined_names(source) if _is_top_level(name, tests[0])):
            raise UnusableReply("copy", f"The test defines its own {min(copied)}. Import it from {module} instead.")
        policy = context.project.write_policy(context.evidence, context.job.head)
        policy.enforce({path: File(tests[0].encode())}, ["*"], is_tester=True)
        return reply, tests[0]

    # The part that the reviewer read, so that the server's prompt cache serves it.
    parts = context.diff(state.head).parts(part_size(context, phase))
    part = next((part for part in parts if f"File: {finding.path} " in part and finding.quote in part), None)
    if part is None:
        lines = source.split("\n")[max(finding.line - 40, 0) : finding.line + 40]
        part = shorten(f"File: {finding.path}\n" + "\n".join(lines), part_size(context, phase))
    builder = context.builder_for(phase, finding.fingerprint, part)
    tests = context.project.conventions(context.evidence, language_of(context, finding))
    values = {
        "finding": finding,
        "module": module,
        "path": path,
        "language": tests.language,
        "framework": tests.framework,
    }
    prompt = builder.with_form("proof" if is_python else "script_proof", **values)
    prompt = replace(prompt, scratch=scratch, form_with_tools=builder.agent.render("form_proof_with_tools", **values))
    return answer_in(phase, context.run.agents, prompt, parse, 2)


def _is_top_level(name: str, test: str) -> bool:
    """A test's own helper class may have a method that is named like the code's."""
    return bool(re.search(rf"(?m)^(?:async )?(?:def|class|function) {name}\b", test))


def _source(context: ReviewContext, state: ReviewState, finding: Finding) -> str:
    return context.text(state.head, finding.path) or context.text(context.job.base, finding.path)


def _module_of(context: ReviewContext, finding: Finding, test_path: str) -> str:
    if not finding.path.endswith(".py"):
        relative = posixpath.relpath(finding.path, posixpath.dirname(test_path) or ".")
        return relative if relative.startswith(".") else f"./{relative}"
    inner = finding.path.removeprefix(f"{project_folder(context.project.base_files, finding.path)}/")
    return ".".join(PurePosixPath(inner.removeprefix("src/")).with_suffix("").parts).removesuffix(".__init__")
