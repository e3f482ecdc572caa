import sys

words = sys.argv[1:]
if len(words) != 2 or not all(map(str.isdecimal, words)) or not 0 < int(words[1]) >= int(words[0]):
    print("error: invalid score")
    sys.exit(1)
percent = 100 * int(words[0]) / int(words[1])
print(f"{percent:.1f}%", "ABCDF"[sum(percent < least for least in (90, 80, 70, 60))])
