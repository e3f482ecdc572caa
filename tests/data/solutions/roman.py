import sys

DIGITS = ["", "a", "aa", "aaa", "ab", "b", "ba", "baa", "baaa", "ac"]
status = 0
for word in sys.argv[1:]:
    if word.isdecimal() and 1 <= int(word) <= 3999:
        places = zip(f"{int(word):04}", ("M??", "CDM", "XLC", "IVX"), strict=True)
        print("".join(DIGITS[int(digit)].translate(str.maketrans("abc", letters)) for digit, letters in places))
    else:
        print(f"invalid: {word}")
        status = 1
sys.exit(status)
