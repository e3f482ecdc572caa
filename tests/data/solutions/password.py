import sys

if len(sys.argv) != 2:
    print("usage: main.py PASSWORD")
    sys.exit(2)
text = sys.argv[1]
rules = {
    "too short": len(text) >= 8,
    "no digit": any(map(str.isdigit, text)),
    "one case": any(map(str.isupper, text)) and any(map(str.islower, text)),
}
broken = [name for name, holds in rules.items() if not holds]
print("\n".join(broken) or "ok")
sys.exit(bool(broken))
