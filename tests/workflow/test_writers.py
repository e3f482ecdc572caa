import pytest

from tests.samples import git
from tests.worldly import RUN


def test_the_writers_room_commits_each_rewrite_with_its_notes(model, cli, configure):
    configure(sandbox="docker", image="absent")
    model.before = lambda seen: {"timing_pass": " ", "verdict": "AGREED"}.get(seen.phase, f"The {seen.phase} text.")
    ran = cli("write", "A sketch about a queue.", "--notes", "Mention the heatwave.", "--out", RUN, "--json")
    assert (ran.json["verdict"], ran.json["sandbox"], ran.json["fallbacks"], ran.json["calls"]) == (
        "completed",
        None,
        1,
        12,
    )
    assert "no usable 'timing_pass'" in ran.json["reason"]
    assert ran.json["script"] == str((RUN / "script.md").resolve()) and "script.md" in ran.json["reason"]
    history = git(RUN, "log", "--format=%B", "--", "script.md")
    assert "answer user_notes\n\nuser_notes:\nMention the heatwave." in history
    assert "answer joke_notes\n\njoke_notes:\nThe joke_notes text." in history
    assert (RUN / "script.md").read_text() == "The topical_pass text.\n" and not git(RUN, "status", "--porcelain")
    assert "joke_pass text" in model.prompts("topical_pass")[0] and "absurd" not in model.prompts("everyday_pitch")[0]
    assert "simulated" in (RUN / "report.html").read_text()


def test_without_notes_there_is_no_topical_pass(model, cli):
    model.before = lambda seen: f"The {seen.phase} text."
    assert cli("write", "A sketch about a queue.").code == 0 and "topical_pass" not in model.phases


@pytest.mark.parametrize(
    ("verdicts", "rounds"), [(["AGREED"], 1), (["It drags.", "Agreed."], 2), (["It drags."] * 3, 3)]
)
def test_the_head_writer_ends_the_loop(model, cli, verdicts, rounds):
    def reply(seen):
        count = model.phases.count(seen.phase)
        return verdicts[count - 1] if seen.phase == "verdict" else f"The {seen.phase} text {count}."

    model.before = reply
    assert cli("write", "A sketch about a queue.", "--out", RUN).code == 0
    assert ["It drags." in text for text in model.prompts("joke_notes")] == [False, True, True][:rounds]
    assert (RUN / "script.md").read_text() == f"The timing_pass text {rounds}.\n"
    assert {seen.phase for seen in model.requests if "one word AGREED" in seen.text} == {"verdict"}
    assert ("joke_notes text 1" in model.prompts("joke_pass")[-1]) == (rounds == 1)


def test_a_loop_that_its_ender_cannot_end_is_refused(cli, team_file):
    chain = "chain:\n  - loop: {until: agreed, by: satirist, max: 2}\n"
    chain += "    steps: [{phase: pitch, role: observer, prompt: Go.}]"
    assert (
        "'satirist' could never end" in cli("write", "A queue.", "--team", team_file(f"extends: writers\n{chain}")).err
    )
