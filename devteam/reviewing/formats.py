"""A review's result in the forms that people and CI systems read."""

import json
import textwrap
from collections.abc import Callable
from importlib.metadata import version
from typing import Any
from urllib.parse import quote

from devteam.core.result import Finding, Result
from devteam.core.text import defused, printable, shorten
from devteam.reviewing.findings import fingerprint
from devteam.reviewing.markup import label_of, listed_tests, summary_markdown
from devteam.reviewing.summary import headline_of, unguarded_lines

_ANNOTATIONS_PER_LEVEL = 10
_RULES = {
    "failing-test": "A test fails with the change, and did not before.",
    "proven-bug": "A bug, shown by a test that was run.",
    "suspected-bug": "A suspected bug that no test has shown.",
}
_ADVICE = {
    "failing-test": "Fix the code, or update the test if the new behaviour is meant.",
    "proven-bug": "Run the test in the review to see it. If the new behaviour is meant, say so in the description.",
    "suspected-bug": "Check it by hand. If it is mistaken, dismiss it with --dismiss.",
}


def as_text(result: Result) -> str:
    lines = [f"{result.summary}\n"] if result.summary else []
    for finding in result.findings:
        details = [
            finding.problem,
            finding.quote and f"> {finding.quote}",
            finding.rule and f"It breaks: {finding.rule}",
        ]
        details += [*listed_tests(finding), finding.test.strip()]
        details += [shorten(text, 1_000) for text in (finding.evidence, finding.output)]
        lines.append(f"{finding.path}:{finding.line}: {label_of(finding)} [{finding.fingerprint}]")
        lines.append(textwrap.indent("\n".join(filter(None, details)), "    ") + "\n")
    lines += [f"Not reviewed: {file.path} ({file.reason})" for file in result.skipped]
    lines += [f"Not run: {entry.path} ({entry.cause})" for entry in result.not_run]
    lines += [f"No test guards: {place}" for place in unguarded_lines(result.strength)]
    lines += [f"Dropped: {entry.path} ({entry.reason})" for entry in result.dropped]
    return defused("\n".join([*lines, f"{headline_of(result)}: {result.reason}"]))


def as_markdown(result: Result) -> str:
    return defused(summary_markdown(result, result.findings))


def as_annotations(result: Result) -> str:
    """GitHub shows ten of each level, so the text report follows with all of them."""
    commands = []
    for level in ("error", "warning"):
        for finding in [found for found in _open(result) if _level(found) == level][:_ANNOTATIONS_PER_LEVEL]:
            properties = f"file={_property(finding.path)},line={finding.line},title={_property(label_of(finding))}"
            commands.append(f"::{level} {properties}::{_message(finding.problem)}")
    for entry in result.not_run[:_ANNOTATIONS_PER_LEVEL]:
        commands.append(f"::notice file={_property(entry.path)},title=Tests not run::{_message(entry.cause)}")
    if result.exit_code and not any(finding.blocking for finding in result.findings):
        commands.append(f"::error::{_message(result.reason)}")
    return "\n".join([*commands, as_text(result)])


def as_code_quality(result: Result) -> str:
    return as_json_text(
        [
            {
                "description": f"{finding.problem} ({label_of(finding)})",
                "check_name": f"devteam/{_rule(finding)}",
                "fingerprint": finding.fingerprint,
                "severity": "blocker" if finding.blocking else finding.severity,
                "location": {"path": finding.path, "lines": {"begin": finding.line}},
            }
            for finding in _open(result)
        ]
        + [
            {
                "description": f"Not run: {entry.cause}",
                "check_name": "devteam/tests-not-run",
                "fingerprint": fingerprint("not run", entry.path),
                "severity": "info",
                "location": {"path": entry.path, "lines": {"begin": 1}},
            }
            for entry in result.not_run
        ]
    )


def as_sarif(result: Result) -> str:
    rules = [
        {
            "id": name,
            "shortDescription": {"text": text},
            "fullDescription": {"text": f"{text} {_ADVICE[name]}"},
            "help": {"text": _ADVICE[name]},
        }
        for name, text in _RULES.items()
    ]
    results = [
        {
            "ruleId": _rule(finding),
            "level": _level(finding),
            "message": {"text": _sarif_text(finding.problem) or "A finding."},
            "locations": [
                {
                    "physicalLocation": {
                        "artifactLocation": {"uri": quote(finding.path)},
                        "region": {
                            "startLine": finding.line,
                            "startColumn": 1,
                            "endLine": finding.line,
                            "endColumn": finding.width + 1,
                        },
                    }
                }
            ],
            "partialFingerprints": {
                "primaryLocationLineHash": f"{finding.fingerprint}:1",
                "devteam/v1": finding.fingerprint,
            },
        }
        for finding in _open(result)
    ]
    notes = [{"level": "note", "message": {"text": f"Not reviewed: {f.path} ({f.reason})"}} for f in result.skipped]
    notes += [
        {"level": "warning", "message": {"text": _sarif_text(f"Not run: {e.path} ({e.cause})")}} for e in result.not_run
    ]
    completed = not result.exit_code or any(finding.blocking for finding in result.findings)
    run = {
        "tool": {"driver": {"name": "devteam", "version": version("devteam"), "rules": rules}},
        "invocations": [{"executionSuccessful": completed, "toolExecutionNotifications": notes}],
        "results": results,
    }
    return as_json_text({"$schema": "https://json.schemastore.org/sarif-2.1.0.json", "version": "2.1.0", "runs": [run]})


def as_json_text(value: Any) -> str:
    # A runner obeys "##[" anywhere in a line. The escape leaves the JSON's meaning as it is.
    return json.dumps(value).replace("##[", "#\\u0023[")


FORMATS: dict[str, Callable[[Result], str]] = {
    "text": as_text,
    "json": lambda result: as_json_text(result.model_dump(mode="json")),
    "markdown": as_markdown,
    "github": as_annotations,
    "gitlab": as_code_quality,
    "sarif": as_sarif,
}


def _open(result: Result) -> list[Finding]:
    return [finding for finding in result.findings if finding.blocking or not finding.fixed]


def _level(finding: Finding) -> str:
    return "error" if finding.blocking else "warning"


def _rule(finding: Finding) -> str:
    return "failing-test" if finding.failing_test else "proven-bug" if finding.proven else "suspected-bug"


def _sarif_text(text: str) -> str:
    """SARIF reads square brackets as links and braces as placeholders."""
    return text.translate({91: "\\[", 93: "\\]", 123: "{{", 125: "}}"})


def _message(text: str) -> str:
    return printable(text).replace("%", "%25").replace("\n", "%0A").replace("##[", "# #[")


def _property(text: str) -> str:
    return _message(text).replace(":", "%3A").replace(",", "%2C")
