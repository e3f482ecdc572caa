import sys

words = [word for word in sys.argv[1:] if word not in ("van", "de", "von")]
initials = "".join("-".join(f"{part[0].upper()}." for part in word.split("-") if part) for word in words)
print(initials or "error: no name")
sys.exit(0 if initials else 1)
