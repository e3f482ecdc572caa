import sys

has_option = sys.argv[1:2] == ["--or"]
items = list(dict.fromkeys(sys.argv[1 + has_option :]))
if not items:
    print("nothing")
    sys.exit(1)
*first, last = items
print(f"{', '.join(first)} {'or' if has_option else 'and'} {last}" if first else last)
