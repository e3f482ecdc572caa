import sys

if len(sys.argv) < 2 or not sys.argv[1].isdecimal():
    print("error: bad size")
    sys.exit(1)
size = int(sys.argv[1])
power = max(p for p in range(4) if not p or size >= 1024**p)
print(f"{size / 1024**power:.1f} {'KMG'[power - 1]}iB" if power else f"{size} B")
