import sys

digits = "".join(sys.argv[1:2]).replace(" ", "").replace("-", "")
if len(digits) < 2 or not digits.isdecimal():
    print("error: not a number")
    sys.exit(2)
total = sum(sum(divmod(int(digit) * (1 + place % 2), 10)) for place, digit in enumerate(reversed(digits)))
print("invalid" if total % 10 else "valid")
sys.exit(bool(total % 10))
