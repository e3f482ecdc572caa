import json
import multiprocessing
import os
import signal
import threading

import pytest

import devteam
from devteam.storage.event_log import read_events
from tests.samples import APPROVAL, GOOD, SPEC, UNGUARDED, WRONG, file, findings, git
from tests.scripted import Say, error, use

RIVALS = """\
roles: {programmer: {}, second: {extends: programmer, model: other}}
chain:
  - parallel:
      - {phase: code, role: programmer, produces: files}
      - {phase: code, role: second, produces: files}
"""
PITCHES = """\
roles: {ann: {prompt: A}, bo: {prompt: B}, cy: {prompt: C}}
chain:
  - keep: %s
    parallel:
      - {phase: pitch, role: ann, prompt: Pitch.}
      - {phase: pitch, role: bo, prompt: Pitch.}
  - {phase: draft, role: cy, prompt: Draft.}
"""


def by_role(**replies):
    return lambda request: replies[request.role]


def for_option(words):
    def ballot(request):
        option = request.text.partition(words)[0].rpartition("### Option ")[2][0]
        return json.dumps({"reason": "It is better.", "choice": int(option)})

    return ballot


@pytest.fixture
def room(model, team_file, app):
    model.play(pitch=by_role(ann="A goat.", bo="A boat."), draft="The end.")
    return lambda keep, **options: devteam.write("A sketch.", team=team_file(PITCHES % keep), out=app, **options)


@pytest.mark.parametrize(("first", "second"), [(GOOD, WRONG), (WRONG, GOOD)], ids=["first", "second"])
def test_the_checks_keep_the_right_code_wherever_it_stands(model, build, team_file, app, first, second):
    together = threading.Barrier(2, timeout=60)
    model.before = lambda _: together.wait() and None
    model.play(
        code=by_role(programmer=file(first) + file("one\n", "a.txt"), second=file(second) + file("two\n", "b.txt"))
    )
    result = build(team=team_file(RIVALS))
    assert (result.verdict, (app / "main.py").read_text()) == ("passed", GOOD)
    assert [path.name for path in app.glob("?.txt")] == ["a.txt" if first == GOOD else "b.txt"]
    assert {request.body["model"] for request in model.requests} == {"scripted", "other"}
    assert len(git(app, "for-each-ref", "refs/devteam").split("\n")) == 2


def test_each_branch_has_its_own_sandbox(model, change_shop, team_file, shop):
    both_wrote = threading.Barrier(2, timeout=60)

    def work(request):
        results = [message["content"] for message in request.body["messages"] if message["role"] == "tool"]
        if len(results) == 1:
            both_wrote.wait()
        seen[request.role] = results
        command = "cat $TMPDIR/mine" if results else f"echo {request.role} >$TMPDIR/mine"
        return script if len(results) == 2 else use(("run", {"command": command}))

    seen, script = {}, model.script["code"]
    model.play(code=work)
    assert change_shop(team=team_file(RIVALS)).verdict == "passed"
    assert {role: results[1].strip() for role, results in seen.items()} == {
        name: name for name in ("programmer", "second")
    }
    assert git(shop, "branch", "--format=%(refname:short)") == "main"


def test_a_branch_without_usable_code_loses_and_is_named(model, build, team_file):
    model.play(code=by_role(programmer="I would rather not.", second=file(GOOD)))
    result = build(team=team_file(RIVALS))
    assert (result.verdict, result.fallbacks) == ("passed", 1)
    assert "Branch 1 (programmer) of a parallel step gave nothing" in result.reason


def test_all_joins_texts(room, model, app):
    assert room("all").verdict == "completed"
    assert "A goat.\n\n---\n\nA boat." in model.prompts("draft")[0]
    assert (app / "docs/pitch.md").read_text() == "A goat.\n\n---\n\nA boat.\n"


def test_a_vote_is_blind_and_counted(room, model, app):
    model.play(vote=lambda request: for_option("A goat." if request.role == "ann" else "A boat.")(request))
    events = []
    room("vote", on_event=events.append)
    assert ("boat" in model.prompts("draft")[0], "goat" in model.prompts("draft")[0]) == (True, False)
    assert any("1 for branch 1 (ann), 2 for branch 2 (bo)" in event.text for event in events if event.kind == "notice")
    assert {prompt.index("goat") < prompt.index("boat") for prompt in model.prompts("vote")} == {True, False}
    assert not any("ann" in prompt for prompt in model.prompts("vote"))
    assert {(e.role, e.branch) for e in events if e.kind == "call" and e.phase == "pitch"} == {
        ("ann", "1"),
        ("bo", "2"),
    }


def test_a_tie_and_a_spoilt_ballot_are_said(room, model):
    ballots = {"ann": for_option("A goat."), "bo": for_option("A boat."), "cy": lambda _: '{"reason": "", "choice": 3}'}
    model.play(vote=lambda request: ballots[request.role](request))
    reason = room("vote").reason
    assert ("no usable ballot came from: cy" in reason, "A vote was tied" in reason) == (True, True)
    assert "goat" in model.prompts("draft")[0]


def test_calls_under_way_count_against_the_budget(room, model, app):
    model.play(pitch=Say("A goat.", delay=0.5))
    result = room("all", budget_tokens=40)
    assert (result.verdict, result.exit_code, model.phases) == ("stopped", 4, ["pitch"])
    assert devteam.resume(app, budget_tokens=9_000).verdict == "completed"
    assert model.phases == ["pitch", "pitch", "draft"]


def test_a_fault_in_one_branch_loses_no_call_of_another(room, model, app):
    model.play(pitch=by_role(ann=error(401, "bad key"), bo=Say("A boat.", delay=0.3)))
    assert room("all").exit_code == 3
    model.play(pitch="A goat.")
    assert devteam.resume(app).verdict == "completed"
    assert [request.role for request in model.requests].count("bo") == 1


def test_an_interrupt_does_not_wait_for_other_branches_which_then_write_nothing(room, model, app):
    asked, released = threading.Event(), threading.Event()

    def pitch(request):
        (asked.wait if request.role == "ann" else asked.set)()
        return "A goat." if request.role == "ann" else released.wait(60) and "A boat."

    def interrupt(event):
        if event.kind == "call":
            raise KeyboardInterrupt

    model.play(pitch=pitch)
    before = set(threading.enumerate())
    with pytest.raises(KeyboardInterrupt):
        room("all", on_event=interrupt)
    released.set()
    for thread in [thread for thread in set(threading.enumerate()) - before if "work" in thread.name]:
        thread.join(60)
    assert read_events(app / ".devteam/events.jsonl")[0][-1].kind == "finished"


SHIPPED = {
    "rivals": ("code", {"code": by_role(programmer=file(WRONG), rival=file(UNGUARDED))}),
    "panel": (
        "security",
        {
            "review": APPROVAL,
            "upkeep": APPROVAL,
            "security": lambda r: APPROVAL if "# safe" in r.text else findings("sys.exit(1)", "It trusts its input."),
            "fix": file(f"{GOOD}# safe\n"),
        },
    ),
    "debate": (
        "design",
        {
            "argue": lambda request: "AGREED" if "round 1" in request.text else "Keep it to one file.",
            "design": by_role(minimalist="Be small.", sceptic="Be careful."),
            "vote": for_option("Be careful."),
        },
    ),
    "procedure": (
        "approach",
        {
            "plan": json.dumps({"tasks": [{"title": "Double", "goal": "It doubles."}]}),
            **dict.fromkeys(("product", "architecture", "cases", "approach"), "As the spec says."),
        },
    ),
}


def build_until_killed(environment, folder, team, phase):
    os.environ.clear()
    os.environ.update(environment)
    os.chdir(folder)

    def die(event):
        if event.kind == "call" and event.phase == phase and event.branch:
            os.kill(os.getpid(), signal.SIGKILL)

    devteam.build(SPEC, out="app", team=team, on_event=die, memory=False)


@pytest.mark.skipif(os.name == "nt", reason="needs SIGKILL")
@pytest.mark.parametrize("team", SHIPPED)
def test_a_shipped_team_builds_the_app_although_it_is_killed_inside_a_parallel_step(model, app, tmp_path, team):
    phase, script = SHIPPED[team]
    model.play(**script)
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(["devteam.api", "langchain_openai", "openai.resources.chat", "genai_prices.data"])
    child = context.Process(target=build_until_killed, args=(dict(os.environ), tmp_path, team, phase))
    child.start()
    child.join()
    assert child.exitcode == -signal.SIGKILL

    result = devteam.resume(app)

    keys = [event.key for event in read_events(app / ".devteam/events.jsonl")[0] if event.kind == "call"]
    assert (result.verdict, result.fallbacks, len(keys)) == ("passed", 0, len(set(keys)))
    assert (app / "main.py").read_text().startswith(GOOD)
    assert len(model.requests) - len(keys) <= 2  # Only the calls that were under way beside the last one.
    assert ("# safe" in (app / "main.py").read_text()) == (team == "panel")
