import re
import sys

if len(sys.argv) < 2 or not sys.argv[1] or re.search(r"\d", sys.argv[1]):
    print("error: cannot encode")
    sys.exit(1)
print(re.sub(r"(.)\1+", lambda run: f"{len(run[0])}{run[1]}", sys.argv[1]))
