import random

import pytest


@pytest.mark.parametrize("line", [
    b"A 1-0", b"1-0 B", b"A B", b"A -1-0 B", b"A x-0 B", b"A 2:1 B",
    b"A 2 - 1 B", b"A2-1B", b"A 1-0 B 1-0 C", b"Team 1 1-0 B", b"A_B 1-0 C",
    b"A 1-0 St. Mary", b"A 1-0 A", b"A  B 1-0 A B", b"A\xff 1-0 B",
    "A \u0663-0 B".encode(),
    pytest.param(b"A " + b"1" * 1001 + b"-0 B", id="long-score"),
])
def test_first_bad_line_is_reported(folder, run, line):
    """R2, R10, R11, R12, R15, R16, R20"""
    (folder / "r.txt").write_bytes(b"A 1-0 B\n\n" + line + b"\nbad\n")
    result = run("python main.py r.txt")
    assert (result.stdout, result.stderr, result.returncode) == ("error: bad line 3\n", "", 1)


def test_longest_score_is_accepted(folder, run):
    """R20"""
    score = "9" * 1000
    (folder / "r.txt").write_text(f"A {score}-0 B\n")
    result = run("python main.py r.txt")
    assert result.returncode == 0
    assert result.stdout.splitlines()[0] == f"1. A P1 W1 D0 L0 GD+{score} 3 pts"


@pytest.mark.parametrize("seed", range(10))
def test_random_leagues_match_the_rules(folder, run, seed):
    """R1, R4, R5, R6, R7, R8, R21"""
    rng = random.Random(seed)
    lines, games = [], {}
    for _ in range(rng.randint(3, 20)):
        home, away = rng.sample(["Ants", "Bees", "Cats", "Owls", "Red Lions", "Yaks"], 2)
        h, a = rng.randint(0, 3), rng.randint(0, 3)
        lines.append(f"{home} {h}-{a} {away}\n")
        games.setdefault(home, []).append((h, a))
        games.setdefault(away, []).append((a, h))
    rows = []
    for name, scores in games.items():
        won = sum(f > a for f, a in scores)
        drawn = sum(f == a for f, a in scores)
        lost = sum(f < a for f, a in scores)
        diff = sum(f - a for f, a in scores)
        points = 3 * won + drawn
        text = f"{name} P{len(scores)} W{won} D{drawn} L{lost} GD{diff:+d} {points} pts"
        rows.append((-points, -diff, -sum(f for f, _ in scores), name, text))
    (folder / "r.txt").write_text("".join(lines))
    result = run("python main.py r.txt")
    assert result.returncode == 0
    assert result.stdout == "".join(f"{i}. {r[-1]}\n" for i, r in enumerate(sorted(rows), 1))
