"""What all worlds share."""

from pathlib import Path

import pytest

import devteam
from tests.scripted import error
from tests.worldly import RUN, always_talk

FEW_CUSTOMERS = (
    "customers=[{name: Al, about: eats, budget: 20, group: a}, {name: Bo, about: saves, budget: 15, group: a}, "
    "{name: Cy, about: roams, budget: 20}]"
)


@pytest.mark.parametrize(
    "world",
    [
        ("town", "population=3", "interviewed=1", "recall.reflect_at=30"),
        ("market", "days=3", FEW_CUSTOMERS, "recall.reflect_at=5"),
        ("rehearsal", "days=3", "recall.reflect_at=4"),
        ("neighbourhood", "days=2", "recall.reflect_at=10"),
    ],
    ids=lambda world: world[0],
)
def test_a_resumed_run_equals_an_uninterrupted_one(simulate, model, world):
    model.play(approach=always_talk)
    whole = simulate(*world, out="whole")
    assert "reflect" in model.phases
    prompts, model.requests = [seen.text for seen in model.requests], []
    faults = range(len(prompts) // 4, len(prompts), len(prompts) // 4)
    model.before = lambda _: error(401, "bad key") if len(model.requests) in faults else None
    simulate(*world, code=3)
    while (result := devteam.resume(RUN)).verdict == "stopped":
        assert result.exit_code == 3
    assert [seen.text for number, seen in enumerate(model.requests, start=1) if number not in faults] == prompts
    assert result.figures == whole["figures"]
    assert (RUN / "report.html").read_text() == Path("whole/report.html").read_text()


@pytest.mark.parametrize("world", ["town", "market", "rehearsal", "neighbourhood"])
def test_an_unusable_reply_gets_one_retry_and_a_counted_fallback(simulate, model, configure, world):
    configure(max_fallback_share=1)
    model.before = lambda _: "I would rather not."
    result = simulate(world, "days=2", *{"town": ["population=2"], "market": [FEW_CUSTOMERS]}.get(world, []))
    assert result["calls"] == 2 * result["fallbacks"] > 0 and result["figures"]["fallback_rate"] == 1


def test_a_world_of_mostly_fallbacks_stops_with_the_cause_and_resumes(simulate, model, cli):
    model.before = lambda _: "I would rather not."
    ran = cli("simulate", "town", "--days", 1, "--set", "population=3", "--out", RUN, "--json")
    assert (ran.code, ran.json["calls"], "no JSON object" in ran.json["reason"]) == (3, 20, True)
    model.before = None
    assert cli("resume", RUN).code == 0


def test_a_users_own_world_needs_no_prompts(simulate, model):
    Path("mine.yaml").write_text(
        "kind: town\nname: Hamlet\ndays: 1\nplaces: {well: [bucket]}\n"
        "residents: [{name: 李明, about: 'You like {{ braces }}.'}, {name: Zoë, about: You fish.}]\n",
        encoding="utf-8",
    )
    assert simulate("mine.yaml")["verdict"] == "completed"
    assert "You are 李明. You like {{ braces }}." in model.requests[0].text


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        (["twon"], "Did you mean 'town'?"),
        (["town", "planing=false"], "Did you mean 'planning'?"),
        (["town", "planning"], "KEY=VALUE"),
        (["town", "days=0"], "days"),
        (["town", "news.party.source=Odile"], "Did you mean 'Odile Marsh'?"),
        (["town", "news.party.gathering.hour=17"], "does not stop then"),
        (["town", "residents[1].name=odile marsh"], "given 2 times"),
        (["market", "prompts.pik=Eat."], "Did you mean 'pick'?"),
        (["market", "prompts.pick={{ wallet }}"], "prompts.pick"),
        (
            ["town", "incidents=[{day: 1, hour: 9, place: cafe, thing: tabel, state: wet}]"],
            "Did you mean 'cafe: table'?",
        ),
        (["rehearsal", "reminders.dsek.text=Hello"], "Did you mean 'desk'?"),
        (
            ["rehearsal", "occasions=[{need: A drill., borow: drill}]"],
            "occasions[0].borow: unknown key. Did you mean 'borrow'?",
        ),
        (["rehearsal", "users[0].busy=[{days: [monday]}]"], "Did you mean 'Monday'?"),
        (["rehearsal", "hours=[11, 8]"], "should rise"),
        (["neighbourhood", "counters.money.most=10"], "counters.money.start"),
        (["neighbourhood", "people[0].counters={litter: 2}"], "no counter 'litter' has `each: true`"),
        (["neighbourhood", "rules=3"], "rules: unknown key"),
        (["market", "policy.tax=2"], "policy.tax"),
    ],
)
def test_a_mistake_is_named_before_any_call(simulate, model, arguments, complaint):
    assert complaint in simulate(*arguments, code=2)["reason"]
    assert not model.requests and not RUN.exists()
