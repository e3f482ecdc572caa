import re
import sys

pages = set()
for item in "".join(sys.argv[1:2]).split(","):
    ends = re.fullmatch(r"(\d+)(?:-(\d+))?", item)
    if not ends or not 1 <= int(ends[1]) <= int(ends[2] or ends[1]):
        print("error: bad page list")
        sys.exit(1)
    pages.update(range(int(ends[1]), int(ends[2] or ends[1]) + 1))
print(*sorted(pages))
