"""Sets teams beside a lone agent on real changes.

Run: python -m benchmarks.changes EXPERIMENT.yaml OUT... > rows.jsonl, for the folders of `devteam experiment` and of
benchmarks.lone_agent. It adds figures to each row. Then python -m benchmarks.changes rows.jsonl prints the table.
"""

import statistics
import sys
import tempfile
from pathlib import Path

import devteam
from benchmarks.lone_agent import AGENT, responses_in
from devteam.core.events import Called, Finished
from devteam.experiments.design import load_design
from devteam.experiments.results import RESULTS_FILE, Row, read_rows
from devteam.experiments.tasks import Task, check_out, source_with
from devteam.sandbox.protocol import Files
from devteam.storage.event_log import read_events
from devteam.storage.folder import RunFolder
from devteam.workspace.paths import SOURCE_SUFFIXES, is_test_path
from devteam.workspace.repository import Repository

_SHORTEST_CACHED = 1024  # In tokens. Providers cache no shorter prefix.


def is_source(path: str) -> bool:
    return path.endswith(SOURCE_SUFFIXES) and not is_test_path(path)


def cacheable(conversations: list[list[int]]) -> int:
    """Each prompt of a conversation begins with the one before it. Two conversations share too little to count."""
    return sum(tokens for prompts in conversations for tokens in prompts[:-1] if tokens >= _SHORTEST_CACHED)


def differences_from_the_fix(task: Task, solution: Files) -> int | None:
    """The ways in which the solution behaves otherwise than the real commit, or None if they cannot be compared."""
    assert task.project
    fix = source_with(task.project.repository, task.fix)[0].files(task.fix)
    with tempfile.TemporaryDirectory() as folder:
        commit, repository = check_out(task, Path(folder)), Repository(Path(folder))
        start = repository.files(commit)
        for files, has_tests in ((fix, True), (solution, False)):
            paths = [
                path for path in {*start, *fix, *solution} if is_source(path) or (has_tests and is_test_path(path))
            ]
            commit = repository.commit(commit, {path: files.get(path) for path in paths}, "user", "A version")
        repository.git("reset", "--quiet", "--hard", commit)
        if all(fix.get(path) == solution.get(path) for path in {*fix, *solution} if is_source(path)):
            return 0
        result = devteam.compare(folder, base="HEAD^")
    return sum(difference.is_promised for difference in result.differences) if result.exit_code < 2 else None


def with_figures(row: Row, task: Task, out: Path) -> Row:
    repository, commit, questions = Repository(out / row.run), "HEAD", 0
    if row.team == AGENT:
        conversations = [[response["usage"]["prompt_tokens"] for response in responses_in(out / row.run)]]
    else:
        events, turns = read_events(RunFolder(out / row.run).events)[0], dict[str, list[int]]()
        for call in [event for event in events if isinstance(event, Called)]:
            turns.setdefault(call.key.rpartition("#")[0], []).append(call.prompt_tokens)
        conversations = list(turns.values())
        result = next(event.result for event in reversed(events) if isinstance(event, Finished))
        commit, questions = result.commit or commit, len(result.questions)
    base = repository.git("rev-list", "--max-parents=0", "HEAD")
    counts = [
        line.split("\t") for line in repository.git("diff", "--numstat", "--no-renames", base, commit).splitlines()
    ]
    figures = {
        "source_lines": sum(int(added) + int(removed) for added, removed, path in counts if is_source(path)),
        "cacheable_tokens": cacheable(conversations),
        "differences": differences_from_the_fix(task, repository.files(commit)),
        "questions": questions,
    }
    return row.model_copy(update={"figures": figures, "endpoint": None, "reason": None})


def print_table(rows: list[Row]) -> None:
    """Only the tasks that every arm has finished count."""
    arms = list(dict.fromkeys(row.arm for row in rows))
    rows = [row for row in rows if sum(other.task == row.task for other in rows) == len(arms)]
    print("Arm | Solved | False passes | Calls | Tokens | On small fixes | Cacheable | Differs from the fix | Lines")
    for arm in arms:
        own = [row for row in rows if row.arm == arm]
        figures = {name: [row.figures[name] or 0 for row in own] for name in own[0].figures}
        cells = [
            f"{sum(bool(row.solved) for row in own)} of {len(own)}",
            sum(row.was_passed and not row.solved for row in own),
            sum(row.calls for row in own),
            f"{sum(row.tokens for row in own):,}",
            f"{sum(row.tokens for row in own if row.task.startswith('small')):,}",
            f"{sum(figures['cacheable_tokens']):,.0f}",
            f"{sum(map(bool, figures['differences']))} of {sum(row.figures['differences'] is not None for row in own)}",
            statistics.median(figures["source_lines"]),
        ]
        print(" | ".join(map(str, [arm, *cells])))


def print_rows(file: Path, *folders: Path) -> None:
    tasks = {trial.task.name: trial.task for trial in load_design(file, {"model": "local"}).trials}
    for out in folders:
        for row in [row for row in read_rows(out / RESULTS_FILE) if not row.error]:
            print(with_figures(row, tasks[row.task], out).model_dump_json(), flush=True)


if __name__ == "__main__":
    paths = list(map(Path, sys.argv[1:]))
    print_rows(*paths) if paths[1:] else print_table(read_rows(paths[0]))
