import re
import sys

PARTS = ["major", "minor", "patch"]
found = re.fullmatch(r"(v?)(\d+)\.(\d+)\.(\d+)", "".join(sys.argv[1:2]))
part = "".join(sys.argv[2:3]) or "patch"
if not found or part not in PARTS:
    print(f"error: bad {'part' if found else 'version'}")
    sys.exit(1)
numbers, place = [int(text) for text in found.groups()[1:]], PARTS.index(part)
print(found[1] + ".".join(map(str, [*numbers[:place], numbers[place] + 1, 0, 0][:3])))
