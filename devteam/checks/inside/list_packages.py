"""Prints, as JSON, the standard library's modules, and what each installed package provides and requires."""

from __future__ import annotations

import json
import sys
from importlib.metadata import distributions

packages: dict[str, object] = {}
for found in distributions():
    tops = {file.parts[0].partition(".")[0] for file in found.files or ()}
    modules = sorted(tops | set((found.read_text("top_level.txt") or "").split()))
    packages.setdefault(found.metadata["Name"] or "", {"modules": modules, "requires": found.requires or []})
json.dump({"standard": sorted(getattr(sys, "stdlib_module_names", ())), "packages": packages}, sys.stdout)
