import json
from pathlib import Path

import pytest

from tests.worldly import RUN, anything, happenings, prompts_of

WELL = """\
kind: scenario
name: The well
days: 2
setting: A village shares a well.
rulebook: [The rope is secretly frayed.]
places: {well: It is deep., field: It is dry.}
people:
  - {name: Al, about: You are greedy., counters: {coins: 3}}
  - {name: Bo, about: You are shy.}
  - {name: Cy, about: You farm.}
counters:
  water: {about: Buckets left., start: 5, most: 5, daily: 1}
  coins: {about: Money., each: true, start: 9, must_cover: true}
announcements: [{day: 2, text: A bucket now costs two coins.}]
questions:
  toll: {ask: "Is a toll fair?", choices: [yes, no]}
"""


@pytest.fixture
def well(simulate, model):
    def attempt(seen):
        place = "field" if seen.role == "cy" else "well"
        return json.dumps({"place": place, "action": f"{seen.role} hauls.", "importance": 4})

    ruling = {"outcome": "The rope holds.", "works": True, "changes": {"water": -2, "coins": -2}}
    model.play(attempt=attempt, resolve=json.dumps(ruling))
    model.play(poll=lambda seen: anything(seen, answer="no" if "now costs" in seen.text else "yes"))
    Path("well.yaml").write_text(WELL)
    return lambda *changes: simulate("well.yaml", *changes)


def test_code_keeps_the_counters_within_their_bounds(well):
    figures = well()["figures"]
    assert [day.facts["shared"] for day in happenings(RUN, "counted")] == [{"water": 1}] * 2
    assert happenings(RUN, "counted")[-1].facts["own"] == {"Al": {"coins": 1}, "Bo": {"coins": 5}, "Cy": {"coins": 5}}
    [failure] = [one for one in happenings(RUN, "resolved") if not one.facts["worked"]]
    assert (failure.who, failure.day, failure.text) == ("Al", 2, "There was not enough coins for it.")
    assert (figures["counter_water"], figures["counter_coins"], figures["failure_rate"]) == (1, 3.67, 1 / 6)


def test_a_change_beyond_a_counters_step_is_refused(well, model, configure):
    configure(max_fallback_share=1)
    result = well("days=1", "counters.water.step=1")
    assert (result["fallbacks"], result["figures"]["counter_water"], result["figures"]["counter_coins"]) == (3, 5, 7)


def test_questions_are_asked_before_and_after_an_announcement(well):
    assert well()["figures"]["answer_toll_no"] == 1
    assert [one.facts["answer"] for one in happenings(RUN, "polled")] == ["yes"] * 3 + ["no"] * 3
    assert "Is a toll fair? yes" in (RUN / "report.html").read_text()


def test_each_is_shown_only_what_they_could_know(well, model):
    well()

    def shown(words):
        return {seen.role for seen in model.requests if words in seen.text}

    assert shown("frayed") == {"game_master"} and shown("greedy") == {"al", "game_master"}
    assert shown("al hauls") == {"al", "bo", "game_master"}
    assert ["now costs" in text for text in prompts_of(model, "al", "attempt")] == [False, True]


def test_choices_may_be_numbers(well, model):
    model.play(poll=lambda seen: anything(seen, answer="2"))
    assert well("days=1", "questions.toll.choices=[1, 2]")["figures"]["answer_toll_2"] == 1


@pytest.mark.parametrize("typed", ["no", "1984", "2020-01-01"])
def test_text_that_yaml_reads_as_a_value_is_refused_with_the_fix(well, cli, typed):
    Path("well.yaml").write_text(WELL.replace("The well", typed))
    error = cli("simulate", "well.yaml").err
    assert "name: should be text" in error and "Put it in quotes" in error


def test_the_game_master_sees_what_else_happens_at_the_place(well, model):
    well("days=1")
    shared = [text for text in prompts_of(model, "game_master", "resolve") if "Place: well" in text]
    assert [("al hauls" in text, "bo hauls" in text, "cy hauls" in text) for text in shared] == [
        (True, True, False)
    ] * 2
    assert ["Already counted: The rope holds." in text for text in shared] == [False, True]


@pytest.mark.parametrize(("profile", "days", "shown"), [("capable", 7, 28), ("small", 1, 2)])
def test_memories_grow_with_the_window_unless_the_profile_limits_them(well, model, configure, profile, days, shown):
    """A memory has about 600 characters here."""
    configure(context_window=400_000)
    model.play(attempt=lambda seen: anything(seen, place="well", action=f"{len(model.requests)}" + " and haul" * 60))
    alone = "people=[{name: Bo, about: You are shy.}]"
    well(alone, f"days={days}", "hours=[8, 10, 12, 14]", "reflection=false", f"role.profile={profile}")
    assert prompts_of(model, "bo", "poll")[-1].count("\n- Day") == shown
