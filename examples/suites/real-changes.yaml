# Ten small and ten larger real changes. The requests are model-written, and the hidden checks are each commit's own tests.
changes:
  - name: small-packaging-f14a0933
    repository: https://github.com/pypa/packaging
    fix: "f14a0933"
    request: >-
      I validate user-supplied version constraints by constructing a Specifier, and a bad one got through.
      Specifier('~=2.0.poſt3'), where the 's' is really the Unicode long s (U+017F), is accepted, although that is not
      a valid version. The same text after '>=' raises InvalidSpecifier. I expect '~=' to reject non-ASCII lookalike
      letters too.
  - name: small-sqlparse-53ff44b
    repository: https://github.com/andialbrecht/sqlparse
    fix: "53ff44b"
    request: >-
      I use sqlparse.format(sql, output_format='python') to paste queries into scripts. When a query has a backslash,
      as in select 'C:\temp', the generated string no longer holds my SQL: Python reads the \t as a tab. A backslash
      just before a quote can even end the string early. The 'php' format has the same trouble. Backslashes should
      survive in the generated code.
  - name: small-click-047adef2
    repository: https://github.com/pallets/click
    fix: "047adef2"
    request: >-
      My documentation generator calls Command.get_help_option_names(ctx), and its output changes from one build to the
      next. With help_option_names=['-h', '--help'] I sometimes get ['-h', '--help'] and sometimes ['--help', '-h'].
      That makes our builds unreproducible. I would like the names to come back in the order I gave them, every time.
  - name: small-more-itertools-0e6acdf
    repository: https://github.com/more-itertools/more-itertools
    fix: "0e6acdf"
    request: >-
      A miscalculated batch size made my code call list(chunked(rows, -2)). The error was about a stop argument for
      islice(), which I never called, so it took me a while to find the cause. For a negative size, please raise a
      ValueError that says 'n must be at least 0'.
  - name: small-tomlkit-94e62fb
    repository: https://github.com/python-poetry/tomlkit
    fix: "94e62fb"
    request: >-
      I pass numbers from a parsed TOML file to a C extension that takes either a scalar or a sequence. Given
      tomlkit.parse('rate = 0.5')['rate'], it treats the value as a sequence and then fails, because CPython's
      PySequence_Check returns true for it. A plain Python float works. A tomlkit float should not look like a sequence
      either.
  - name: small-humanize-c2c410c
    repository: https://github.com/python-humanize/humanize
    fix: "c2c410c"
    request: >-
      I show changes in measurements with humanize.fractional, and some of them are negative. fractional(-3.25) returns
      '-3 -1/4', which reads like a subtraction. The positive value gives '3 1/4' as it should, so I expected '-3 1/4'
      here.
  - name: small-cookie-581e9df
    repository: https://github.com/jshttp/cookie
    fix: "581e9df"
    request: >-
      I sign my cookies with a custom encode option, and cookies whose value is the empty string come out unsigned.
      stringifySetCookie({ name: 'cart', value: '' }, { encode: (v) => v + '.sig' }) returns 'cart=', which my server
      later rejects. I expected 'cart=.sig', as for any other string.
  - name: small-markdown-ddead478
    repository: https://github.com/Python-Markdown/markdown
    fix: "ddead478"
    request: >-
      Some of my notes use a decorative line such as '=-=-=-=' directly under a line of text.
      markdown.markdown('Thanks for reading\n=-=-=-=') turns the text into an h1 and drops the decoration. That line is
      not a real heading underline, so I expected an ordinary paragraph with both lines in it.
  - name: small-werkzeug-f88164a2
    repository: https://github.com/pallets/werkzeug
    fix: "f88164a2"
    request: >-
      I have the rule '/tolerance/<float:value>'. Building its URL with value=0.00002 gives '/tolerance/2e-05', and
      following that link is a 404, because the same rule does not match it. I expected '/tolerance/0.00002': a float
      in a built URL should be written as a plain decimal.
  - name: small-defu-11ba022
    repository: https://github.com/unjs/defu
    fix: "11ba022"
    request: >-
      An old library on our page adds an enumerable property, legacyHelper, to Object.prototype. Since we began loading
      it, Object.keys(defu({ port: 80 }, { host: 'a' })) includes 'legacyHelper', and it ends up in the JSON that we
      save. Neither of my objects has that key itself, so it should not be a key of the merged result.
  - name: large-packaging-053c8846
    repository: https://github.com/pypa/packaging
    fix: "053c8846"
    request: >-
      My build backend has to name the wheel it produces. packaging.tags gives me interpreter_name() and
      interpreter_version(), but nothing public for the third part, the ABI. Please add
      packaging.tags.interpreter_abi(), which takes no arguments and returns the ABI tag of the Python that is running,
      as a string: for example 'cp312' on an ordinary CPython 3.12, or 'pypy310_pp73' on PyPy. It should agree with the
      ABI that the library already prefers for that interpreter.
  - name: large-click-a1d87858
    repository: https://github.com/pallets/click
    fix: "a1d87858"
    request: >-
      My application uses pathlib throughout, but click.edit(filename=Path('settings.ini')) fails with a TypeError
      saying that the path is not iterable, so I have to wrap it in str(). Please let filename take path objects
      wherever it takes strings, whether I give one file or several. Type checkers should accept these calls as well.
  - name: large-sqlparse-519e416
    repository: https://github.com/andialbrecht/sqlparse
    fix: "519e416"
    request: >-
      Since moving from 0.5.5 to the development version, some of my comments are no longer recognised. In
      "select * from files where glob = 'logs/*'; /* old rows */ select 2", the comment comes out as operators and
      names instead of one multiline comment token. It is fine when I take the /* out of the string. Dollar quoting has
      regressed too: a function body between $$ marks falls apart if an earlier -- comment mentions $$, and $$$x$$, a
      literal whose text begins with a dollar sign, is no longer one token. All of this should tokenize as it used to,
      without bringing back the slowness on input with many unclosed delimiters.
  - name: large-packaging-77e9ed42
    repository: https://github.com/pypa/packaging
    fix: "77e9ed42"
    request: >-
      I need the tags of wheels that run anywhere on a given Python version. Today I filter compatible_tags(), which
      inspects the machine's platform for no reason. Please add packaging.tags.pure_python_tags(python_version=None),
      which yields just the py*-none-any Tag objects, in the order that compatible_tags() has them, without looking at
      the platform. For (3, 2) that is py32, py3, py31 and py30. The version may have one or two items, and defaults to
      that of the running Python. An empty one should raise ValueError with 'python_version must contain at least one
      item'.
  - name: large-more-itertools-069b300
    repository: https://github.com/more-itertools/more-itertools
    fix: "069b300"
    request: >-
      I replaced range with numeric_range in code that removes duplicate ranges with a set, and now duplicates remain.
      range(5, 6, 1) == range(5, 6, 10) is True, since both hold only 5, but numeric_range(5, 6, 1) ==
      numeric_range(5, 6, 10) is False. I would like numeric_range objects to compare with each other, and to work as
      set members and dictionary keys, the way built-in ranges do.
  - name: large-tomlkit-ee4eedb
    repository: https://github.com/python-poetry/tomlkit
    fix: "ee4eedb"
    request: |-
      Assigning a dict over an existing key corrupts files that use dotted keys. I parse this:

          server.port = 80
          log.level = 3

      Then I set doc['server'] = {'workers': 4} and dump the document. The name 'server' is written twice, and when I
      read the output back, log.level is no longer at the top level: the new table has absorbed it. I expected:

          log.level = 3

          [server]
          workers = 4

      Whatever I replace with a table, the other keys should keep their meaning.
  - name: large-werkzeug-8c129d38
    repository: https://github.com/pallets/werkzeug
    fix: "8c129d38"
    request: >-
      We deploy on hosts whose FIPS policy forbids SHA-1, and there Response.add_etag() fails, as does the debugger's
      PIN protection. Please move both to SHA3-256. An ETag generated from a response's data should be the full
      SHA3-256 digest of that data in hexadecimal, 64 characters long. We accept that clients' cached ETags will stop
      matching once.
  - name: large-markdown-7f29f1a6
    repository: https://github.com/Python-Markdown/markdown
    fix: "7f29f1a6"
    request: |-
      I am writing a guide to HTML email, and a code span that holds only `</` spoils the raw HTML further down:

          A closing tag starts with `</`.

          <div>
          <!-- banner -->
          <p>Hello</p>
          </div>

      I expect a paragraph with the code span, followed by the div exactly as written. Instead the div is not kept as
      one raw block. Without the code span it is. A `</` that begins no real closing tag should be plain text and have
      no effect on what follows, even on pages that also mention fragments such as `<!--` or `</>`.
  - name: large-arrow-4c8c44a
    repository: https://github.com/arrow-py/arrow
    fix: "4c8c44a"
    request: >-
      Our weeks begin on Sunday. span('week', week_start=7) handles that, but floor('week', week_start=7) raises a
      TypeError, and so does ceil. Please accept week_start in both, with the meaning it has in span, so that
      arrow.get('2024-05-15').floor('week', week_start=7) is midnight on 12 May. For weeks, a value out of range should
      raise span's ValueError, 'week_start argument must be between 1 and 7.' My reporting code passes the same options
      for every frame, so frames other than weeks should ignore week_start entirely, even an invalid one.
  - name: large-ufo-3c4b43d
    repository: https://github.com/unjs/ufo
    fix: "3c4b43d"
    request: >-
      I want to strip tracking parameters from links without taking the URL apart myself. Please export a function
      filterQuery(input, predicate) that returns the URL string with only the query parameters for which
      predicate(key, value) is true. For example, filterQuery('/shop?utm_source=mail&page=2', (key) =>
      !key.startsWith('utm_')) should give '/shop?page=2'. The rest of the URL should stay as it was, with no dangling
      question mark.
