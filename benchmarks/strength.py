"""How long it takes to plant every possible bug in a 200-line app, and to run its checks on each."""

import statistics
import tempfile
import time
from pathlib import Path

import devteam
from devteam.core.events import Checked
from tests.samples import commit, session

COMMANDS, REPEATS = 24, 3
FUNCTION = """\
def fee_{n}(amount):
    if amount < {limit}:
        return "free"
    total = amount * {rate}
    message = f"pay {{total}}"
    return message


"""
MAIN = """\
if __name__ == "__main__":
    name, amount = sys.argv[1:]
    fee = globals()[f"fee_{name}"]
    print(fee(int(amount)))
"""


def main() -> None:
    fees = [{"n": n, "limit": 10 + n, "rate": 2 + n} for n in range(COMMANDS)]
    code = "import sys\n\n\n" + "".join(FUNCTION.format(**fee) for fee in fees) + MAIN
    examples = [
        session(f"$ python main.py {n} {limit - 1}", "free", f"$ python main.py {n} {limit}", f"pay {limit * rate}")
        for n, limit, rate in (fee.values() for fee in fees)
    ]
    checked, times = [], []

    def note(event: devteam.Event) -> None:
        if isinstance(event, Checked):
            checked.append(time.monotonic())

    with tempfile.TemporaryDirectory() as folder:
        commit(Path(folder), {"main.py": code, "SPEC.md": "# Fees\n\n" + "\n".join(examples)})
        for _ in range(REPEATS):
            result = devteam.check(folder, sandbox="docker", on_event=note)
            times.append(time.monotonic() - checked[-1])
    print(f"{code.count(chr(10))} lines, {len(result.checks)} checks. {result.reason}")
    print(f"median {statistics.median(times):.1f} s ({min(times):.1f} to {max(times):.1f})")


if __name__ == "__main__":
    main()
