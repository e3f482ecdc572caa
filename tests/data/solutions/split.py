import re
import sys
from decimal import Decimal

if not re.fullmatch(r"\d+(\.\d\d?)? 0*[1-9]\d*", " ".join(sys.argv[1:])):
    print("error: cannot split")
    sys.exit(1)
people = int(sys.argv[2])
share, left = divmod(int(Decimal(sys.argv[1]) * 100), people)
print(*(f"{(share + (number < left)) / 100:.2f}" for number in range(people)))
