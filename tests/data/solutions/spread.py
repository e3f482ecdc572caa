import re
import statistics
import sys

words = sys.stdin.read().replace(",", " ").split()
if not words or not all(re.fullmatch(r"-?\d+", word) for word in words):
    print("error: bad number" if words else "error: no numbers")
    sys.exit(1)
numbers = list(map(int, words))
median = f"{statistics.median(numbers):.1f}".removesuffix(".0")
print(f"min {min(numbers)}\nmedian {median}\nmax {max(numbers)}")
