import sys

bars = [word.partition("=")[::2] for word in sys.argv[1:]]
if not bars or not all(label and count.isdecimal() and int(count) <= 40 for label, count in bars):
    print("error: bad bar")
    sys.exit(1)
width = max(len(label) for label, _ in bars)
for label, count in bars:
    print(f"{label:<{width}} |{'#' * int(count)}")
