import sys

text, opened = sys.argv[1], []
for position, character in enumerate(text, start=1):
    if character in "([{":
        opened.append(position)
    elif character in ")]}" and (not opened or text[opened.pop() - 1] + character not in ("()", "[]", "{}")):
        print(f"unexpected at {position}")
        sys.exit(1)
print(f"unclosed at {opened[-1]}" if opened else "balanced")
sys.exit(bool(opened))
