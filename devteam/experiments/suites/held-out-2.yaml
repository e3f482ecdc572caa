# Ten more small apps to score a team on once, and never to tune it on. The specs and hidden checks are model-written.
version: 1
apps:
  - name: bars
    spec: |
      # Bar chart

      `python main.py LABEL=N...` prints a bar for each argument, in order. N is a whole number from 0 to 40.

      A line is the label, filled up with spaces on the right to the length of the longest label, then a space and `|`, then N times `#`.

      If there is no argument, or one has no `=`, an empty label or an invalid N, print only `error: bad bar` to standard output and exit with code 1.

      ## Examples

      ```console
      $ python main.py cats=3 dogs=1
      cats |###
      dogs |#
      $ python main.py a=2 bees=4
      a    |##
      bees |####
      $ python main.py cats
      error: bad bar
      [exit 1]
      ```
    hidden: |
      ```console
      $ python main.py one=1
      one |#
      ```

      ```console
      $ python main.py z=2 none=0 longest=5
      z       |##
      none    |
      longest |#####
      ```

      ```console
      $ python main.py full=40
      full |########################################
      ```

      ```console
      $ python main.py a=1 b=41
      error: bad bar
      [exit 1]
      ```

      ```console
      $ python main.py a=2 =3
      error: bad bar
      [exit 1]
      ```

      ```console
      $ python main.py a=-1
      error: bad bar
      [exit 1]
      ```

      ```console
      $ python main.py
      error: bad bar
      [exit 1]
      ```
  - name: binary
    spec: |
      # Grouped binary

      `python main.py N` prints the whole number N in binary, in groups of four digits with single spaces between them. The first group is filled up with zeros on the left, so zero is `0000`.

      A negative number is printed as a minus sign directly followed by the digits of its absolute value.

      If the argument is missing or not a whole number, print `error: not an integer` to standard output and exit with code 2.

      ## Examples

      ```console
      $ python main.py 5
      0101
      $ python main.py 200
      1100 1000
      $ python main.py ten
      error: not an integer
      [exit 2]
      ```
    hidden: |
      ```console
      $ python main.py 0
      0000
      ```

      ```console
      $ python main.py 15
      1111
      ```

      ```console
      $ python main.py 16
      0001 0000
      ```

      ```console
      $ python main.py 4096
      0001 0000 0000 0000
      ```

      ```console
      $ python main.py -37
      -0010 0101
      ```

      ```console
      $ python main.py 1.5
      error: not an integer
      [exit 2]
      ```

      ```console
      $ python main.py
      error: not an integer
      [exit 2]
      ```
  - name: grade
    spec: |
      # Letter grades

      `python main.py POINTS TOTAL` prints a test's score as a percentage with one decimal, a percent sign, a space and a letter grade. Both arguments are whole numbers.

      The grade is A from 90 percent up, B from 80, C from 70, D from 60, and F below that.

      If there are not exactly two arguments, one is not a whole number, POINTS is negative or above TOTAL, or TOTAL is zero, print `error: invalid score` to standard output and exit with code 1.

      ## Examples

      ```console
      $ python main.py 19 20
      95.0% A
      $ python main.py 2 3
      66.7% D
      $ python main.py five 10
      error: invalid score
      [exit 1]
      ```
    hidden: |
      ```console
      $ python main.py 80 100
      80.0% B
      ```

      ```console
      $ python main.py 0 7
      0.0% F
      ```

      ```console
      $ python main.py 12 12
      100.0% A
      ```

      ```console
      $ python main.py 7 10
      70.0% C
      ```

      ```console
      $ python main.py 11 10
      error: invalid score
      [exit 1]
      ```

      ```console
      $ python main.py 0 0
      error: invalid score
      [exit 1]
      ```

      ```console
      $ python main.py 5
      error: invalid score
      [exit 1]
      ```
  - name: hexcolor
    spec: |
      # Colour codes

      `python main.py CODE` turns a hexadecimal colour code into the form `rgb(R, G, B)`, with each value from 0 to 255.

      The code has six hexadecimal digits in upper or lower case, and may start with `#`. It may also have only three digits, and then each one stands for itself twice.

      If the argument is missing or is no such code, print `error: not a colour` to standard output and exit with code 1.

      ## Examples

      ```console
      $ python main.py ff8000
      rgb(255, 128, 0)
      $ python main.py '#0a0b0c'
      rgb(10, 11, 12)
      $ python main.py red
      error: not a colour
      [exit 1]
      ```
    hidden: |
      ```console
      $ python main.py '#FFFFFF'
      rgb(255, 255, 255)
      ```

      ```console
      $ python main.py f80
      rgb(255, 136, 0)
      ```

      ```console
      $ python main.py '#1aB'
      rgb(17, 170, 187)
      ```

      ```console
      $ python main.py 12345
      error: not a colour
      [exit 1]
      ```

      ```console
      $ python main.py '#12345g'
      error: not a colour
      [exit 1]
      ```

      ```console
      $ python main.py 000000
      rgb(0, 0, 0)
      ```

      ```console
      $ python main.py
      error: not a colour
      [exit 1]
      ```
  - name: initials
    spec: |
      # Initials

      `python main.py NAME...` prints the initials of a person's name, whose words are its arguments. Each initial is a word's first letter in upper case followed by a full stop, with nothing between the initials.

      The words `van`, `de` and `von` are left out when they are written in lower case. A word with a hyphen gives an initial for each of its parts, and the hyphen stays between them.

      If there is no argument, or no initial is left, print `error: no name` to standard output and exit with code 1.

      ## Examples

      ```console
      $ python main.py ada lovelace
      A.L.
      $ python main.py Ludwig van Beethoven
      L.B.
      $ python main.py de
      error: no name
      [exit 1]
      ```
    hidden: |
      ```console
      $ python main.py Plato
      P.
      ```

      ```console
      $ python main.py jean-paul sartre
      J.-P.S.
      ```

      ```console
      $ python main.py Dick Van Dyke
      D.V.D.
      ```

      ```console
      $ python main.py John von Neumann de Vries
      J.N.V.
      ```

      ```console
      $ python main.py
      error: no name
      [exit 1]
      ```

      ```console
      $ python main.py Mary Smith-Jones-Lee
      M.S.-J.-L.
      ```
  - name: listing
    spec: |
      # Lists in a sentence

      `python main.py ITEM...` joins its arguments as an English list. One item is printed alone, and two are joined by ` and `. Three or more are separated by a comma and a space, except that ` and ` with no comma stands before the last.

      An item that was given before is left out. If the first argument is `--or`, it is no item, and `or` takes the place of `and`.

      With no items, print `nothing` and exit with code 1.

      ## Examples

      ```console
      $ python main.py salt pepper
      salt and pepper
      $ python main.py red green blue
      red, green and blue
      ```
    hidden: |
      ```console
      $ python main.py tea
      tea
      ```

      ```console
      $ python main.py a b c 'd e'
      a, b, c and d e
      ```

      ```console
      $ python main.py one two one three two
      one, two and three
      ```

      ```console
      $ python main.py --or tea coffee milk
      tea, coffee or milk
      ```

      ```console
      $ python main.py same same
      same
      ```

      ```console
      $ python main.py --or
      nothing
      [exit 1]
      ```

      ```console
      $ python main.py
      nothing
      [exit 1]
      ```
  - name: password
    spec: |
      # Password rules

      `python main.py PASSWORD` checks its one argument against three rules, and prints a line for each rule that it breaks, in this order:

      - `too short` if it has fewer than 8 characters.
      - `no digit` if it holds no digit.
      - `one case` if it does not hold both an upper-case and a lower-case letter.

      If it breaks a rule, exit with code 1. Otherwise print `ok`. If there is not exactly one argument, print `usage: main.py PASSWORD` to standard output and exit with code 2.

      ## Examples

      ```console
      $ python main.py Sunflower42
      ok
      $ python main.py Sun42
      too short
      [exit 1]
      ```
    hidden: |
      ```console
      $ python main.py Abcdefg1
      ok
      ```

      ```console
      $ python main.py Abcdef1
      too short
      [exit 1]
      ```

      ```console
      $ python main.py abc
      too short
      no digit
      one case
      [exit 1]
      ```

      ```console
      $ python main.py 12345678
      one case
      [exit 1]
      ```

      ```console
      $ python main.py 'NO DIGITS here'
      no digit
      [exit 1]
      ```

      ```console
      $ python main.py
      usage: main.py PASSWORD
      [exit 2]
      ```

      ```console
      $ python main.py two Words12
      usage: main.py PASSWORD
      [exit 2]
      ```
  - name: semver
    spec: |
      # Version bumper

      `python main.py VERSION PART` prints the next version. VERSION is three whole numbers separated by full stops, and may start with a `v`, which is kept. PART is `major`, `minor` or `patch`, and is `patch` if it is left out.

      The named part goes up by one, and the parts after it become 0.

      If VERSION is missing or has another form, print `error: bad version`. If PART is unknown, print `error: bad part`. Both go to standard output, with exit code 1.

      ## Examples

      ```console
      $ python main.py 1.4.2 minor
      1.5.0
      $ python main.py 0.9.9 patch
      0.9.10
      $ python main.py 1.4 minor
      error: bad version
      [exit 1]
      ```
    hidden: |
      ```console
      $ python main.py 3.7.11 major
      4.0.0
      ```

      ```console
      $ python main.py v2.0.5 minor
      v2.1.0
      ```

      ```console
      $ python main.py 1.2.19
      1.2.20
      ```

      ```console
      $ python main.py 1.2.3 huge
      error: bad part
      [exit 1]
      ```

      ```console
      $ python main.py 1.x.3 patch
      error: bad version
      [exit 1]
      ```

      ```console
      $ python main.py 1.2.3.4 patch
      error: bad version
      [exit 1]
      ```

      ```console
      $ python main.py
      error: bad version
      [exit 1]
      ```
  - name: split
    spec: |
      # Splitting a bill

      `python main.py AMOUNT PEOPLE` splits a bill as evenly as cents allow. AMOUNT is a number from 0 up with at most two decimals, and PEOPLE is a whole number from 1 up.

      Print each person's share with exactly two decimals, on one line with single spaces between them. The shares add up to the amount. Cents that are left over go to the first people, one each.

      If an argument is missing or invalid, print `error: cannot split` to standard output and exit with code 1.

      ## Examples

      ```console
      $ python main.py 30 2
      15.00 15.00
      $ python main.py 10 3
      3.34 3.33 3.33
      $ python main.py 10 0
      error: cannot split
      [exit 1]
      ```
    hidden: |
      ```console
      $ python main.py 0.05 3
      0.02 0.02 0.01
      ```

      ```console
      $ python main.py 19.99 1
      19.99
      ```

      ```console
      $ python main.py 4.35 4
      1.09 1.09 1.09 1.08
      ```

      ```console
      $ python main.py 0 2
      0.00 0.00
      ```

      ```console
      $ python main.py -5 2
      error: cannot split
      [exit 1]
      ```

      ```console
      $ python main.py 12
      error: cannot split
      [exit 1]
      ```

      ```console
      $ python main.py lots 2
      error: cannot split
      [exit 1]
      ```
  - name: uniq
    spec: |
      # Repeated lines

      The app reads lines from standard input, and prints each run of equal lines that follow one another as one line: the length of the run, a space, and the text. Equal lines that are not neighbours are counted apart.

      With the argument `-i`, upper and lower case count as equal, and a run is printed as its first line was written. Empty input prints nothing.

      For any other argument, print `error: unknown option` to standard output and exit with code 2.

      ## Examples

      ```console
      $ printf 'tea\ntea\nmilk\n' | python main.py
      2 tea
      1 milk
      $ printf 'a\na\n' | python main.py -i
      2 a
      ```
    hidden: |
      ```console
      $ printf 'a\nb\nb\nb\na\n' | python main.py
      1 a
      3 b
      1 a
      ```

      ```console
      $ printf 'Go\ngo\n' | python main.py
      1 Go
      1 go
      ```

      ```console
      $ printf 'Go on\nGO ON\ngo on\nstop\n' | python main.py -i
      3 Go on
      1 stop
      ```

      ```console
      $ printf '' | python main.py
      ```

      ```console
      $ printf 'x\nx' | python main.py
      2 x
      ```

      ```console
      $ printf 'x\n' | python main.py -c
      error: unknown option
      [exit 2]
      ```
