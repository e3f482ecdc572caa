import sys

if len(sys.argv) < 2 or not sys.argv[1].isdecimal():
    print("error: invalid duration")
    sys.exit(1)
total = int(sys.argv[1])
parts = {"d": total // 86400, "h": total // 3600 % 24, "m": total // 60 % 60, "s": total % 60}
print(" ".join(f"{count}{unit}" for unit, count in parts.items() if count) or "0s")
