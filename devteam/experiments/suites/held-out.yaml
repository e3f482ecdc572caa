# Five small apps to score a team on once, and never to tune it on. The specs and hidden checks are model-written.
version: 1
apps:
  - name: caesar
    spec: |
      # Caesar cipher

      `python main.py SHIFT WORD...` joins the words with single spaces, moves each letter from A to Z forward by SHIFT places in the alphabet, and prints the result. The alphabet wraps around, and a letter keeps its case. Digits, punctuation and letters with accents stay as they are.

      SHIFT is a whole number. It may be negative, which moves letters back, or larger than 26.

      If SHIFT is not a whole number, or there is no word, print `error: bad arguments` to standard output and exit with code 1.

      ## Examples

      ```console
      $ python main.py 1 hal
      ibm
      $ python main.py 3 Lazy
      Odcb
      $ python main.py two cats
      error: bad arguments
      [exit 1]
      ```
    hidden: |
      ```console
      $ python main.py 13 Hello, World
      Uryyb, Jbeyq
      ```

      ```console
      $ python main.py -3 abc
      xyz
      ```

      ```console
      $ python main.py 53 Zoo
      App
      ```

      ```console
      $ python main.py 2 r2d2
      t2f2
      ```

      ```console
      $ python main.py 1 café
      dbgé
      ```

      ```console
      $ python main.py 0 Same
      Same
      ```

      ```console
      $ python main.py 5
      error: bad arguments
      [exit 1]
      ```

      ```console
      $ python main.py 1.5 word
      error: bad arguments
      [exit 1]
      ```
  - name: clock
    spec: |
      # Clock arithmetic

      `python main.py HH:MM MINUTES` adds a whole number of minutes, which may be negative, to a time on the 24-hour clock. The hour is from 0 to 23 and may have one digit; the minute is from 00 to 59.

      Print the new time as `HH:MM`, with two digits each. If it falls on another day, add a space and the difference in days with its sign and a `d`, such as `+1d` or `-2d`.

      If there are not exactly two arguments, the time is not a valid one, or MINUTES is not a whole number, print `error: bad time` to standard output and exit with code 1.

      ## Examples

      ```console
      $ python main.py 10:30 45
      11:15
      $ python main.py 23:50 20
      00:10 +1d
      $ python main.py noon 5
      error: bad time
      [exit 1]
      ```
    hidden: |
      ```console
      $ python main.py 7:05 0
      07:05
      ```

      ```console
      $ python main.py 12:00 -90
      10:30
      ```

      ```console
      $ python main.py 00:10 -11
      23:59 -1d
      ```

      ```console
      $ python main.py 06:00 4320
      06:00 +3d
      ```

      ```console
      $ python main.py 23:59 1
      00:00 +1d
      ```

      ```console
      $ python main.py 24:00 5
      error: bad time
      [exit 1]
      ```

      ```console
      $ python main.py 10:60 5
      error: bad time
      [exit 1]
      ```

      ```console
      $ python main.py 10:30 1.5
      error: bad time
      [exit 1]
      ```

      ```console
      $ python main.py 10:30
      error: bad time
      [exit 1]
      ```
  - name: coins
    spec: |
      # Change in coins

      `python main.py PRICE PAID` takes two whole numbers of cents, and prints the change in coins of 100, 50, 20, 10, 5, 2 and 1, using as few coins as possible. Print one line for each kind of coin that is used, largest first: how many, ` x `, and the coin.

      If the exact price was paid, print `no change`. If too little was paid, print `short by N`, where N is the missing amount, and exit with code 2.

      If there are not exactly two arguments, or either is negative or not a whole number, print `error: bad amount` to standard output and exit with code 1.

      ## Examples

      ```console
      $ python main.py 130 200
      1 x 50
      1 x 20
      $ python main.py 60 100
      2 x 20
      $ python main.py ten 20
      error: bad amount
      [exit 1]
      ```
    hidden: |
      ```console
      $ python main.py 12 500
      4 x 100
      1 x 50
      1 x 20
      1 x 10
      1 x 5
      1 x 2
      1 x 1
      ```

      ```console
      $ python main.py 0 4
      2 x 2
      ```

      ```console
      $ python main.py 75 75
      no change
      ```

      ```console
      $ python main.py 100 35
      short by 65
      [exit 2]
      ```

      ```console
      $ python main.py -5 10
      error: bad amount
      [exit 1]
      ```

      ```console
      $ python main.py 1.50 2
      error: bad amount
      [exit 1]
      ```

      ```console
      $ python main.py 40
      error: bad amount
      [exit 1]
      ```
  - name: filesize
    spec: |
      # Readable file sizes

      `python main.py BYTES` prints a size in the largest of the units `B`, `KiB`, `MiB` and `GiB` in which it is at least 1. Each unit is 1024 times the one before, and `GiB` is the largest. Print the number, a space and the unit.

      Sizes in `B` have no decimals, and zero is `0 B`. In every other unit the number has exactly one decimal.

      If the argument is missing, negative or not a whole number, print `error: bad size` to standard output and exit with code 1.

      ## Examples

      ```console
      $ python main.py 1536
      1.5 KiB
      $ python main.py 5242880
      5.0 MiB
      $ python main.py big
      error: bad size
      [exit 1]
      ```
    hidden: |
      ```console
      $ python main.py 1023
      1023 B
      ```

      ```console
      $ python main.py 1024
      1.0 KiB
      ```

      ```console
      $ python main.py 0
      0 B
      ```

      ```console
      $ python main.py 3435973837
      3.2 GiB
      ```

      ```console
      $ python main.py 2199023255552
      2048.0 GiB
      ```

      ```console
      $ python main.py -1
      error: bad size
      [exit 1]
      ```

      ```console
      $ python main.py 2.5
      error: bad size
      [exit 1]
      ```

      ```console
      $ python main.py
      error: bad size
      [exit 1]
      ```
  - name: spread
    spec: |
      # Smallest, middle and largest

      The app reads whole numbers, which may be negative, from standard input. They are separated by any mix of spaces, commas and line breaks.

      Print three lines: `min`, `median` and `max`, each followed by a space and its value. The median is the middle number in sorted order, or the mean of the two middle ones when the count is even. It is printed without decimals when it is whole, and with one decimal otherwise.

      If anything in the input is not a whole number, print only `error: bad number`. If there are no numbers, print `error: no numbers`. Both go to standard output, with exit code 1.

      ## Examples

      ```console
      $ printf '3 1 2\n' | python main.py
      min 1
      median 2
      max 3
      $ printf '4,1,2,9\n' | python main.py
      min 1
      median 3
      max 9
      $ printf '1 two\n' | python main.py
      error: bad number
      [exit 1]
      ```
    hidden: |
      ```console
      $ printf '10 9 100\n' | python main.py
      min 9
      median 10
      max 100
      ```

      ```console
      $ printf '1\n2\n' | python main.py
      min 1
      median 1.5
      max 2
      ```

      ```console
      $ printf '0, -7\n-2,  5 8\n' | python main.py
      min -7
      median 0
      max 8
      ```

      ```console
      $ printf '6' | python main.py
      min 6
      median 6
      max 6
      ```

      ```console
      $ printf '1 2.5\n' | python main.py
      error: bad number
      [exit 1]
      ```

      ```console
      $ printf ' ,\n' | python main.py
      error: no numbers
      [exit 1]
      ```
