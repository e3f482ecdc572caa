import re

import pytest

from devteam.team.load import load_team
from devteam.workspace.fences import fenced_blocks
from tests.conftest import ROOT
from tests.reference import PATH, reference


def test_the_reference_is_current():
    assert PATH.read_text(encoding="utf-8") == reference(), "Run: python -m tests.reference"


@pytest.mark.parametrize("page", [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))], ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    links = re.findall(r"\]\((?!https:)([^)#]+)", page.read_text(encoding="utf-8"))
    assert [link for link in links if not (page.parent / link).exists()] == []


def test_the_manuals_team_loads(team_file):
    [block] = [b for b in fenced_blocks((ROOT / "docs/teams.md").read_text(encoding="utf-8")) if b.language == "yaml"]
    assert "auditor" in load_team(team_file(block.body)).roles
