"""Brings what an earlier release stored to today's format. No other module knows of an old format."""

from typing import Any

Document = dict[str, Any]

_EVIDENCE_PARTS = {
    "user": "examples examples_file not_taken commands supplied revised retired accepted",
    "baseline": "existing awaited not_run old_failures import_paths ended_well",
    "tests": "sessions extended disputed excused requirements traces labels cleared",
    "project": "base trusted start folder suite_command fixtures_file tries_odd_inputs must_install checks_readme "
    "packages dropped_packages node_packages",
}


def migrated_evidence(flat: Document) -> Document:
    """Formats 1 and 2 kept the evidence in one flat map."""
    if "user" in flat:
        return flat
    parts = {part: {key: flat[key] for key in keys.split() if key in flat} for part, keys in _EVIDENCE_PARTS.items()}
    parts["tests"]["files"] = flat.get("test_files", {})
    return {"app": flat["app"], "spec": flat["spec"], **parts}


def migrated(name: str, stored: Document, version: int) -> Document:
    """The content of a run's `NAME.json`, which has this format version."""
    if name == "evidence":
        return migrated_evidence(stored)
    if name == "run" and version == 1:
        for role in stored["team"]["roles"].values():
            role["profile"] = role.get("profile") or "small"  # The only wording that format 1 had.
    return stored
