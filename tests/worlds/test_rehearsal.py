import json

import pytest

from devteam.worlds.rehearsal.schema import Span
from tests.worldly import RUN, anything, happenings, memories, prompts_of, schema_of

WEEKDAYS = ["Monday", "Tuesday", "Wednesday", "Thursday", "Friday"]
PAIR = "users=[{name: Al, about: You walk., busy: [{start: 7, end: 19}]}, {name: Bo, about: You drive.}]"


def read_hours(seen):
    return json.dumps({"limited": "10:00" in seen.text, "days": WEEKDAYS, "start": 10, "end": 12})


def keen(seen, action="use"):
    """Tries at 11:00 if they can."""
    moments = schema_of(seen)["properties"].get("when", {})
    moments = moments.get("enum") or [moments.get("const")]
    when = min(moments, key=lambda moment: "11:00" not in (moment or ""))
    return anything(seen, action=action if when else "skip", when=when, bothered=False, importance=10)


@pytest.fixture
def rehearse(simulate, model):
    model.play(read_hours=read_hours, read_demand='{"has_demand": false, "demand": ""}', consider=keen)
    return lambda *changes: simulate("rehearsal", *changes)


def test_the_shipped_rehearsal_cites_events_and_keeps_to_its_call_limit(rehearse, model):
    model.play(read_demand='{"has_demand": true, "demand": "Hands."}', rule='{"reason": "", "can": true}')
    model.play(analyse='{"themes": [{"theme": "<b>Hours</b>", "remarks": [2]}]}')
    result = rehearse("days=5")
    assert result["calls"] <= 5 * 43  # A fortnight may take 600.
    assert result["figures"]["use_rate_porch"] > result["figures"]["use_rate_desk"] > 0
    theme = happenings(RUN, "theme")[-1]
    report = (RUN / "report.html").read_text()
    assert f'href="#event-{theme.facts["events"][0]}"' in report and f'id="event-{theme.facts["events"][0]}"' in report
    assert "&lt;b&gt;Hours" in report
    assert not [seen for seen in model.requests if seen.role.endswith("porch") and "closed" in seen.text]


def test_an_attempt_outside_the_hours_fails_and_the_blind_analyst_reads_of_it(rehearse, model):
    figures = rehearse(PAIR, "days=1", "chance=1")["figures"]
    attempts = {
        (one.facts["variant"], one.who): (one.hour, one.facts["worked"]) for one in happenings(RUN, "attempted")
    }
    assert attempts == {
        ("porch", "Al"): (20, True),
        ("porch", "Bo"): (11, True),
        ("desk", "Al"): (20, False),
        ("desk", "Bo"): (11, True),
    }
    assert (figures["use_rate_porch"], figures["use_rate_desk"], figures["failure_rate_desk"]) == (1, 0.5, 0.5)
    [analysis] = model.prompts("analyse")
    assert "Al tried on Monday at 20:00, and failed. It was closed." in analysis and "library" not in analysis
    counted = (RUN / "report.html").read_text().partition("Why attempts failed")[2].partition("Users for whom")[0]
    assert counted.count("It is open only from 10:00 to 12:00") == 1 and "porch" not in counted


def test_the_game_master_weighs_a_demand_against_the_person(rehearse, model):
    model.play(read_demand='{"has_demand": true, "demand": "A car."}')
    model.play(rule=lambda seen: json.dumps({"reason": "No car.", "can": "You drive" in seen.text}))
    rehearse(PAIR, "days=1", "chance=1", "variants.desk=null")
    assert {one.who: one.text for one in happenings(RUN, "attempted")} == {"Al": "No car.", "Bo": ""}


def test_an_attempt_waits_for_its_day_even_after_the_last(rehearse):
    rehearse(PAIR, "days=1", "chance=1", "starts_on=Friday", "variants.porch=null")
    attempts = [(one.who, one.day, one.facts["weekday"], one.facts["worked"]) for one in happenings(RUN, "attempted")]
    assert attempts == [("Bo", 1, "Friday", True), ("Al", 2, "Saturday", False)]


def test_those_who_quit_stay_in_the_denominator_and_lend_no_more(rehearse, model):
    model.play(
        consider=lambda seen: keen(seen, "quit" if seen.role == "al-porch" and "Day 2, a" in seen.text else "use")
    )
    figures = rehearse(PAIR, "days=4", "chance=1", "variants.desk=null")["figures"]
    assert (figures["use_rate_porch"], figures["quit_porch"]) == (2 / 8, 1 / 2)
    attempts = [one for one in happenings(RUN, "attempted") if one.who == "Bo"]
    assert [one.facts["lender"] for one in attempts] == ["Al", "", "", ""] and "Nobody" in attempts[1].text
    assert any("I lent my" in text for _, _, text in memories("al-porch"))


@pytest.mark.parametrize(("action", "aware"), [("use", 1), ("skip", 0.5)])
def test_use_spreads_by_word_of_mouth_or_stalls(rehearse, model, action, aware):
    model.play(consider=lambda seen: keen(seen, action), remark='{"say": "Try it.", "importance": 5}')
    figures = rehearse(PAIR, "days=2", "chance=1", "first_users=1", "variants.desk=null", "occasions=[A bus.]")[
        "figures"
    ]
    assert (figures["aware_porch"], figures["use_rate_porch"]) == (aware, 3 / 4 if action == "use" else 0)
    assert ['Al told me: "Try it."' in text for text in prompts_of(model, "bo-porch", "consider")] == [True] * (
        aware == 1
    )


def test_a_reminder_reaches_only_its_variant(rehearse, model):
    model.play(consider=lambda seen: keen(seen, "skip"))
    figures = rehearse(PAIR, "days=2", "chance=1", "first_users=1", "reminders.desk={text: Borrow!, every: 2}")[
        "figures"
    ]
    assert (figures["aware_porch"], figures["aware_desk"]) == (0.5, 1)
    assert {seen.role for seen in model.requests if "Borrow!" in seen.text} == {"al-desk", "bo-desk"}


def test_a_span_can_run_through_the_night():
    night = Span(days=["Sunday"], start=22, end=6)
    moments = [("Sunday", 5), ("Sunday", 21), ("Sunday", 22), ("Monday", 5), ("Monday", 6), ("Monday", 22)]
    assert [night.covers(*moment) for moment in moments] == [False, False, True, True, False, False]
