import sys

try:
    number = int(sys.argv[1])
except (IndexError, ValueError):
    print("error: not an integer")
    sys.exit(2)
print("-" * (number < 0) + " ".join(f"{int(digit, 16):04b}" for digit in f"{abs(number):x}"))
