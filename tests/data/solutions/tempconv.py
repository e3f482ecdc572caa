import sys

SCALES = {"C": (1, 0), "F": (9 / 5, 32), "K": (1, 273.15)}
try:
    value, source, target = (word.upper() for word in sys.argv[1:])
    celsius = (float(value) - SCALES[source][1]) / SCALES[source][0]
    print(f"{celsius * SCALES[target][0] + SCALES[target][1]:.2f} {target}")
except (ValueError, KeyError):
    print("error: invalid input")
    sys.exit(1)
