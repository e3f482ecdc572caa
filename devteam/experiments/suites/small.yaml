# Ten small apps to tune a team on. The specs and hidden checks are model-written.
version: 1
apps:
  - name: brackets
    spec: |
      # Bracket checker

      `python main.py TEXT` checks the brackets `()`, `[]` and `{}` in its one argument. All other characters are ignored, but count for positions, which start at 1.

      If every bracket is closed by one of its own kind, in the right order, print `balanced`. A text with no brackets is balanced.

      At the first closing bracket that has no open one, or the wrong one, print `unexpected at N` with its position. If the text ends with brackets still open, print `unclosed at N` with the position of the one that was opened last among them. In both cases exit with code 1.

      ## Examples

      ```console
      $ python main.py 'f(a[0])'
      balanced
      $ python main.py '(a]'
      unexpected at 3
      [exit 1]
      ```
    hidden: |
      ```console
      $ python main.py '{[()]}()'
      balanced
      ```

      ```console
      $ python main.py plain
      balanced
      ```

      ```console
      $ python main.py ''
      balanced
      ```

      ```console
      $ python main.py ')('
      unexpected at 1
      [exit 1]
      ```

      ```console
      $ python main.py '([)]'
      unexpected at 3
      [exit 1]
      ```

      ```console
      $ python main.py 'ab(c'
      unclosed at 3
      [exit 1]
      ```

      ```console
      $ python main.py '(a[b{c}'
      unclosed at 3
      [exit 1]
      ```
  - name: duration
    spec: |
      # Readable durations

      My logs give run times in seconds and I want them readable. `python main.py SECONDS` prints the duration in days, hours, minutes and seconds, largest unit first, like `1d 2h 3m 4s`, with single spaces between the parts. Days are the largest unit.

      Leave out every part that is zero. A duration of zero is printed as `0s`.

      If the argument is missing, negative or not a whole number, print `error: invalid duration` to standard output and exit with code 1.

      ## Examples

      ```console
      $ python main.py 93784
      1d 2h 3m 4s
      $ python main.py 120
      2m
      $ python main.py soon
      error: invalid duration
      [exit 1]
      ```
    hidden: |
      ```console
      $ python main.py 3725
      1h 2m 5s
      $ python main.py 59
      59s
      ```

      ```console
      $ python main.py 86405
      1d 5s
      $ python main.py 7200
      2h
      ```

      ```console
      $ python main.py 34646399
      400d 23h 59m 59s
      ```

      ```console
      $ python main.py 0
      0s
      ```

      ```console
      $ python main.py -30
      error: invalid duration
      [exit 1]
      $ python main.py 1.5
      error: invalid duration
      [exit 1]
      $ python main.py
      error: invalid duration
      [exit 1]
      ```
  - name: luhn
    spec: |
      # Check digit

      `python main.py NUMBER` tests a card number with the Luhn rule. Spaces and hyphens in the argument are ignored. Counting from the right, double every second digit (the last digit is not doubled), and subtract 9 from any result above 9. The number is valid if all the digits then add up to a multiple of 10.

      Print `valid`, or print `invalid` and exit with code 1.

      If the argument is missing, holds any other character or has fewer than two digits, print `error: not a number` to standard output and exit with code 2.

      ## Examples

      ```console
      $ python main.py 4242424242424242
      valid
      $ python main.py 1234
      invalid
      [exit 1]
      $ python main.py 12ab
      error: not a number
      [exit 2]
      ```
    hidden: |
      ```console
      $ python main.py 79927398713
      valid
      ```

      ```console
      $ python main.py 79927398710
      invalid
      [exit 1]
      ```

      ```console
      $ python main.py '4242 4242-4242 4242'
      valid
      ```

      ```console
      $ python main.py 059
      valid
      ```

      ```console
      $ python main.py 00
      valid
      ```

      ```console
      $ python main.py 0
      error: not a number
      [exit 2]
      ```

      ```console
      $ python main.py '5 -'
      error: not a number
      [exit 2]
      ```

      ```console
      $ python main.py
      error: not a number
      [exit 2]
      ```
  - name: ordinal
    spec: |
      # Ordinal numbers

      `python main.py N` prints the whole number N as an English ordinal. Numbers that end in 1, 2 or 3 take `st`, `nd` or `rd`, except that those ending in 11, 12 or 13 take `th`, as do all others. Leading zeros are dropped.

      If there is not exactly one argument, or it is not a whole number from 1 up, print `error: not a position` to standard output and exit with code 1.

      ## Examples

      ```console
      $ python main.py 1
      1st
      $ python main.py 24
      24th
      $ python main.py first
      error: not a position
      [exit 1]
      ```
    hidden: |
      ```console
      $ python main.py 22
      22nd
      ```

      ```console
      $ python main.py 103
      103rd
      ```

      ```console
      $ python main.py 12
      12th
      ```

      ```console
      $ python main.py 1011
      1011th
      ```

      ```console
      $ python main.py 007
      7th
      ```

      ```console
      $ python main.py 0
      error: not a position
      [exit 1]
      ```

      ```console
      $ python main.py -3
      error: not a position
      [exit 1]
      ```

      ```console
      $ python main.py 1 2
      error: not a position
      [exit 1]
      ```

      ```console
      $ python main.py
      error: not a position
      [exit 1]
      ```
  - name: pages
    spec: |
      # Page list expander

      Expand a print-dialog page list into single pages. `python main.py LIST` takes one argument: items separated by commas, with no spaces. An item is a page number such as `7`, or a range such as `2-5`, which includes both ends. Page numbers are whole numbers from 1 up, and a range may start and end on the same page.

      Print all the pages on one line in increasing order, each only once, separated by single spaces.

      If the argument is missing, an item is not a page number or a range of page numbers, or a range ends before it starts, print only `error: bad page list` to standard output and exit with code 1.

      ## Examples

      ```console
      $ python main.py 1-3,7
      1 2 3 7
      $ python main.py 5,2,5
      2 5
      $ python main.py 4-2
      error: bad page list
      [exit 1]
      ```
    hidden: |
      ```console
      $ python main.py 2,4-6,9
      2 4 5 6 9
      ```

      ```console
      $ python main.py 100,9-11,20
      9 10 11 20 100
      ```

      ```console
      $ python main.py 3-6,5-8,4,12-12
      3 4 5 6 7 8 12
      ```

      ```console
      $ python main.py 1,10-9
      error: bad page list
      [exit 1]
      ```

      ```console
      $ python main.py 0-2
      error: bad page list
      [exit 1]
      $ python main.py 1,x
      error: bad page list
      [exit 1]
      $ python main.py
      error: bad page list
      [exit 1]
      ```
  - name: roman
    spec: |
      # Roman numerals

      I number chapters and copyright years in Roman numerals. The app takes one or more arguments and prints one line for each, in order.

      For a whole number from 1 to 3999 the line is its Roman numeral in upper case, in the usual modern form, with IV, IX, XL, XC, CD and CM. For any other argument the line is `invalid: ` followed by that argument, on standard output like the rest, and the app carries on with the next one.

      The exit code is 1 if any argument was invalid, and 0 otherwise.

      ## Examples

      ```console
      $ python main.py 14
      XIV
      $ python main.py 2024 0 3
      MMXXIV
      invalid: 0
      III
      [exit 1]
      ```
    hidden: |
      ```console
      $ python main.py 1987
      MCMLXXXVII
      ```

      ```console
      $ python main.py 4 9 40 90 444
      IV
      IX
      XL
      XC
      CDXLIV
      ```

      ```console
      $ python main.py 1 3999
      I
      MMMCMXCIX
      ```

      ```console
      $ python main.py 4000 58
      invalid: 4000
      LVIII
      [exit 1]
      ```

      ```console
      $ python main.py six 2.5 600
      invalid: six
      invalid: 2.5
      DC
      [exit 1]
      ```
  - name: runlength
    spec: |
      # Run-length encoder

      `python main.py TEXT` prints its argument with each run of one repeated character replaced by the length of the run and then the character. A run of length 1 is written as the character alone. Upper and lower case are different characters, and spaces and punctuation are encoded like letters.

      A digit in the text would make the result ambiguous. If the argument holds a digit, is empty or is missing, print `error: cannot encode` to standard output and exit with code 1.

      ## Examples

      ```console
      $ python main.py aaabb
      3a2b
      $ python main.py wwwwx
      4wx
      $ python main.py a1
      error: cannot encode
      [exit 1]
      ```
    hidden: |
      ```console
      $ python main.py abc
      abc
      ```

      ```console
      $ python main.py aabaa
      2ab2a
      ```

      ```console
      $ python main.py aaAA
      2a2A
      ```

      ```console
      $ python main.py zzzzzzzzzzzz
      12z
      ```

      ```console
      $ python main.py 'a  b!!'
      a2 b2!
      ```

      ```console
      $ python main.py q
      q
      ```

      ```console
      $ python main.py ''
      error: cannot encode
      [exit 1]
      ```

      ```console
      $ python main.py
      error: cannot encode
      [exit 1]
      ```
  - name: slug
    spec: |
      # Slugs for addresses

      `python main.py WORD...` joins its arguments with spaces and prints the title as a slug for a web address.

      Letters become lower case. Apostrophes are removed, and each `&` counts as the separate word `and`. Every other run of characters that are not the letters a to z or digits becomes one hyphen. The slug never starts or ends with a hyphen.

      If nothing is left, or there is no argument, print `error: empty slug` to standard output and exit with code 1.

      ## Examples

      ```console
      $ python main.py Hello World
      hello-world
      $ python main.py 'Top 10: the list'
      top-10-the-list
      $ python main.py '???'
      error: empty slug
      [exit 1]
      ```
    hidden: |
      ```console
      $ python main.py "Don't Panic"
      dont-panic
      ```

      ```console
      $ python main.py 'Salt & Pepper'
      salt-and-pepper
      ```

      ```console
      $ python main.py 'R&D'
      r-and-d
      ```

      ```console
      $ python main.py '  (Draft) notes!  '
      draft-notes
      ```

      ```console
      $ python main.py snake_case--name
      snake-case-name
      ```

      ```console
      $ python main.py v2.0
      v2-0
      ```

      ```console
      $ python main.py
      error: empty slug
      [exit 1]
      ```
  - name: tempconv
    spec: |
      # Temperature converter

      Convert a temperature with `python main.py VALUE FROM TO`. VALUE is a number, which may be negative or have decimals. FROM and TO are each `C`, `F` or `K` (Celsius, Fahrenheit, Kelvin), in upper or lower case, and may be the same. Fahrenheit is Celsius times 9/5 plus 32, and Kelvin is Celsius plus 273.15.

      Print the result rounded to exactly two decimals, a space, and the target unit in upper case.

      If there are not exactly three arguments, the value is not a number, or a unit is unknown, print `error: invalid input` to standard output and exit with code 1.

      ## Examples

      ```console
      $ python main.py 100 C F
      212.00 F
      $ python main.py 300 k c
      26.85 C
      $ python main.py warm C F
      error: invalid input
      [exit 1]
      ```
    hidden: |
      ```console
      $ python main.py 37 C F
      98.60 F
      $ python main.py 100 F C
      37.78 C
      ```

      ```console
      $ python main.py 21.5 c k
      294.65 K
      $ python main.py 0 K f
      -459.67 F
      ```

      ```console
      $ python main.py -40 F K
      233.15 K
      ```

      ```console
      $ python main.py 12 F F
      12.00 F
      ```

      ```console
      $ python main.py 10 C X
      error: invalid input
      [exit 1]
      $ python main.py 10 C
      error: invalid input
      [exit 1]
      $ python main.py ten K C
      error: invalid input
      [exit 1]
      ```
  - name: wordfreq
    spec: |
      # Word frequency

      I want to see which words I use most in a text.

      The app reads text from standard input. A word is a run of the letters A to Z, in either case; every other character, including digits and apostrophes, separates words. Case does not matter, and words are printed in lower case.

      Print one line per distinct word: the word, a space, and its count. The most frequent word comes first, and words with the same count are in alphabetical order. If a positive whole number N is given as an argument, print only the first N lines (all of them if there are fewer). If the text has no words, print nothing. The exit code is 0.

      ## Examples

      ```console
      $ printf 'The cat saw the dog.\n' | python main.py
      the 2
      cat 1
      dog 1
      saw 1
      $ printf 'red blue red\ngreen blue red\n' | python main.py 2
      red 3
      blue 2
      ```
    hidden: |
      ```console
      $ printf 'pear fig pear\napple pear fig\n' | python main.py
      pear 3
      fig 2
      apple 1
      ```

      ```console
      $ printf 'Go, GO; go! Stop? stop.\n' | python main.py
      go 3
      stop 2
      ```

      ```console
      $ printf 'zinc iron gold tin tin\n' | python main.py 3
      tin 2
      gold 1
      iron 1
      ```

      ```console
      $ printf 'well-known abc1abc\n' | python main.py 10
      abc 2
      known 1
      well 1
      ```

      ```console
      $ printf '12 ... 34\n' | python main.py
      $ printf 'one' | python main.py
      one 1
      ```
