import re
import sys

found = re.fullmatch(r"#?((?:[0-9a-f]{3}){1,2})", "".join(sys.argv[1:]), re.IGNORECASE)
if not found:
    print("error: not a colour")
    sys.exit(1)
digits = found[1] if len(found[1]) == 6 else "".join(digit * 2 for digit in found[1])
print(f"rgb{tuple(bytes.fromhex(digits))}")
