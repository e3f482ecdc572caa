import sys

if len(sys.argv) != 3 or not all(word.isdecimal() for word in sys.argv[1:]):
    print("error: bad amount")
    sys.exit(1)
change = int(sys.argv[2]) - int(sys.argv[1])
if change <= 0:
    print(f"short by {-change}" if change else "no change")
    sys.exit(2 if change else 0)
for coin in (100, 50, 20, 10, 5, 2, 1):
    count, change = divmod(change, coin)
    if count:
        print(f"{count} x {coin}")
