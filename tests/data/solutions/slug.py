import re
import sys

words = re.findall("[a-z0-9]+", " ".join(sys.argv[1:]).lower().replace("'", "").replace("&", " and "))
if not words:
    print("error: empty slug")
    sys.exit(1)
print("-".join(words))
