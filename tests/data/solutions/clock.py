import re
import sys

given = re.fullmatch(r"([01]?\d|2[0-3]):([0-5]\d) (-?\d+)", " ".join(sys.argv[1:]))
if len(sys.argv) != 3 or not given:
    print("error: bad time")
    sys.exit(1)
days, minutes = divmod(int(given[1]) * 60 + int(given[2]) + int(given[3]), 1440)
print(f"{minutes // 60:02}:{minutes % 60:02}" + (f" {days:+}d" if days else ""))
