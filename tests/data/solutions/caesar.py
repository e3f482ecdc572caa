import re
import sys

if len(sys.argv) < 3 or not re.fullmatch(r"-?\d+", sys.argv[1]):
    print("error: bad arguments")
    sys.exit(1)


def moved(letter):
    first = ord("a" if letter[0].islower() else "A")
    return chr(first + (ord(letter[0]) - first + int(sys.argv[1])) % 26)


print(re.sub("[A-Za-z]", moved, " ".join(sys.argv[2:])))
