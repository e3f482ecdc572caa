import sys
from itertools import groupby

if sys.argv[1:] not in ([], ["-i"]):
    print("error: unknown option")
    sys.exit(2)
for _, run in groupby(sys.stdin.read().splitlines(), str.lower if sys.argv[1:] else None):
    lines = list(run)
    print(len(lines), lines[0])
