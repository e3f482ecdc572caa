"""The analyst reads what happened to users and never the variant, so a theme has to come from them."""

from devteam.worlds.context import WorldContext, form, list_of, one_line, one_of, text_of
from devteam.worlds.rehearsal.findings import MOST_COMPLAINTS, complaints_about
from devteam.worlds.rehearsal.schema import ANALYST

_MOST_THEMES, _MOST_CITED = 3, 6


def find_themes(world: WorldContext, variant: str) -> None:
    complaints = complaints_about(variant, world.told)[-MOST_COMPLAINTS:]
    if not complaints:
        return
    numbers = list_of(one_of(range(1, len(complaints) + 1)), _MOST_CITED)
    reply = form(themes=list_of(form(theme=text_of(240), remarks=numbers), _MOST_THEMES))
    remarks = [world.render("failure", failure=one) if one.what == "attempted" else one.text for one in complaints]
    analysis = world.decide(ANALYST, "analyse", reply, world.render("study"), remarks=remarks)
    for found in analysis.themes if analysis else []:
        cited = [complaints[number - 1].key for number in dict.fromkeys(found.remarks)]
        world.tell("theme", ANALYST, one_line(found.theme), variant=variant, events=cited)
