# Nine small and nine larger real changes. The requests are model-written, and the hidden checks are each commit's own tests.
changes:
  - name: small-click-3a3e0350
    repository: https://github.com/pallets/click
    fix: "3a3e0350"
    request: >-
      I load settings from an INI file and hand them to click as default_map, so every value is a string. That works
      until an option takes several values. With @click.option('--size', nargs=2, type=int) and default_map={'size':
      '640 480'}, the command fails with an error instead of receiving (640, 480). The very same text is accepted when
      it comes from the option's environment variable. I would like it to work from default_map too.
  - name: small-click-665736bc
    repository: https://github.com/pallets/click
    fix: "665736bc"
    request: >-
      My tool is a click group with invoke_without_command=True, so it runs fine with no subcommand. Yet --help prints
      'Usage: tool [OPTIONS] COMMAND [ARGS]...', and people conclude that they have to name one. I expected 'Usage:
      tool [OPTIONS] [COMMAND] [ARGS]...'. Whenever a group can run without a subcommand, its usage line should put
      square brackets around the command word that now looks mandatory, and otherwise read as it does today.
  - name: small-humanize-e5a3976
    repository: https://github.com/python-humanize/humanize
    fix: "e5a3976"
    request: >-
      Our dashboard has little room, so I call humanize.metric(watts, 'W', precision=2). It works for 1500 and for
      15000, but for 150000 it crashes with a ValueError about a format specifier. I expected '150 kW'. When the
      precision I ask for is too low to cover the digits before the decimal point, I just want the number rounded to a
      whole one.
  - name: small-jinja-d4fb0e8c
    repository: https://github.com/pallets/jinja
    fix: "d4fb0e8c"
    request: >-
      One of my custom filters takes a copy of its argument before changing it. When a template passes it a variable
      that is not defined, copy.copy() blows up on the Undefined object, before I get the chance to handle the missing
      value. copy.deepcopy() fails too, and so does sending the value through pickle to a worker process. Jinja's
      undefined values should survive copying and pickling, and still know what was missing and which error to raise.
      Our projects use different `undefined` settings.
  - name: small-pathe-5930a85
    repository: https://github.com/unjs/pathe
    fix: "5930a85"
    request: >-
      Our build runs in a container where the project sits directly in the filesystem root. There, relative('/',
      '/src/app') returns '../src/app', while node:path gives 'src/app'. Other base directories I tried are fine. The
      same build also runs on our developers' Windows machines. Please make relative() give the right answer when a
      root directory is involved.
  - name: small-sqlparse-5ca50a2
    repository: https://github.com/andialbrecht/sqlparse
    fix: "5ca50a2"
    request: >-
      Our migration runner passes each script to sqlparse.split and executes the pieces one at a time. Since we
      upgraded, a script like 'BEGIN TRANSACTION; DELETE FROM stock; INSERT INTO stock SELECT * FROM staging; END
      TRANSACTION;' comes back as a single string, and the driver refuses it. I expect four statements. Some of our
      scripts are typed by hand and some have been through a formatter, so their layout varies. Stored procedures
      should still stay in one piece.
  - name: small-sqlparse-a194d31
    repository: https://github.com/andialbrecht/sqlparse
    fix: "a194d31"
    request: >-
      My linter walks the tokens from sqlparse.parse, and it misreads the condition 'discount BETWEEN .05 AND .07'.
      BETWEEN and AND come out as names rather than keywords, and the numbers end up grouped with them. If I write 0.05
      and 0.07, everything is as it should be. Both spellings are valid SQL, so I would like them to parse the same
      way.
  - name: small-ufo-6cd1fcd
    repository: https://github.com/unjs/ufo
    fix: "6cd1fcd"
    request: >-
      I tidy up links with withoutTrailingSlash(url, true), and it damaged one of them. For '/login?next=/' I got back
      '/logi?next=/': the last letter of the path has gone, and the link now leads to a 404. That path has no trailing
      slash, so I expected the URL to come back as it was.
  - name: small-werkzeug-23142a3c
    repository: https://github.com/pallets/werkzeug
    fix: "23142a3c"
    request: >-
      My URL map has Rule('/docs/intro') and leaves merge_slashes on. A request for '/docs//intro' is redirected to
      '/docs/intro', as I expect. But a partner site builds its links carelessly and sends visitors to '/docs///intro',
      and matching that raises NotFound. Those visitors should get the same redirect to the proper URL.
  - name: large-click-684b3f5b
    repository: https://github.com/pallets/click
    fix: "684b3f5b"
    request: >-
      Please let me write @click.argument('src', help='File to copy.'). Today that is a TypeError, so I have to
      describe arguments by hand in the docstring. I would like --help to show a 'Positional arguments:' section ahead
      of 'Options:', with each documented argument written as it is in the usage line, followed by its text. Commands
      with nothing to show there should not get the section. Apart from that, help on an argument should behave as it
      does on an option, including how deprecation is labelled.
  - name: large-jinja-e690f7c5
    repository: https://github.com/pallets/jinja
    fix: "e690f7c5"
    request: >-
      I list products with products|groupby('brand'). The data is typed in by people, so I get separate groups for
      'Acme' and 'acme', far apart in the output. Filters such as sort and unique ignore case unless told otherwise. I
      want groupby to do the same by default, with case_sensitive=True to get today's behaviour. The group's heading
      should still be a spelling from my data: that of the first item in the group.
  - name: large-jinja-ee832194
    repository: https://github.com/pallets/jinja
    fix: "ee832194"
    request: >-
      {% set a, b = 1, 2 %} works, and so does {% set ns.a = 1 %} on a namespace(). But when I combine them in a loop
      to step two counters together, {% set ns.prev, ns.cur = ns.cur, ns.prev + ns.cur %}, I get a TemplateSyntaxError
      at the comma. Please allow namespace attributes as targets in a multiple assignment, under the same rules as when
      they are assigned alone.
  - name: large-more-itertools-2af32e1
    repository: https://github.com/more-itertools/more-itertools
    fix: "2af32e1"
    request: >-
      I wanted to sample an endless stream with extract(stream, count(0, 10)), but it hangs, because it reads all the
      indices first. Mine are already in order. Please add a keyword-only option, monotonic=False, with which I can
      promise that the indices never decrease. With monotonic=True, neither input should be read further than the
      values I have asked for so far require. A broken promise should raise ValueError, and other bad indices should
      fail as they do now.
  - name: large-python-dotenv-26ff5b7
    repository: https://github.com/theskumar/python-dotenv
    fix: "26ff5b7"
    request: >-
      My .env has HOST=localhost followed by URL="http://${HOST}/api". In production HOST=db.internal is already set in
      the environment. After load_dotenv(), HOST is still db.internal, as it should be without override, but URL is
      'http://localhost/api', built from a value that was never loaded. Expansion should use the value that the
      variable really ends up with, whichever way override is set. What dotenv_values() returns should not change.
  - name: large-sqlparse-115e208
    repository: https://github.com/andialbrecht/sqlparse
    fix: "115e208"
    request: >-
      I feed the results of sqlparse.split() to a database driver that refuses any statement ending in a semicolon, so
      I have to trim each one myself. Please add a strip_semicolon argument to split(), False by default. When it is
      True, each statement should come back without its terminator and without leftover whitespace, and be otherwise
      intact. Our scripts contain stored procedures as well as plain queries.
  - name: large-sqlparse-1a3bfbd
    repository: https://github.com/andialbrecht/sqlparse
    fix: "1a3bfbd"
    request: >-
      I run Trino scripts through sqlparse.split() and send the pieces one at a time. A query with an inline function,
      'WITH FUNCTION twice(x int) RETURNS int BEGIN DECLARE n int DEFAULT 2; RETURN x * n; END SELECT twice(4);', is
      cut at each semicolon in the function body, and the server rejects the fragments. The body of a CREATE PROCEDURE
      is already kept together. A BEGIN ... END block should stay inside its statement here too, while ordinary scripts
      keep splitting as before.
  - name: large-ufo-f4c0400
    repository: https://github.com/unjs/ufo
    fix: "f4c0400"
    request: >-
      I normalise the links in our docs with withTrailingSlash(href, true), passing true so that query strings are
      respected. Links with anchors get damaged: '/guide#setup' turns into '/guide#setup/', so the anchor no longer
      works. I expected '/guide/#setup'. In that mode, all the trailing slash helpers should understand fragments as
      they do queries, and every link should still lead to the same place afterwards. Calls without the second argument
      should stay as they are.
  - name: large-werkzeug-08cf07f9
    repository: https://github.com/pallets/werkzeug
    fix: "08cf07f9"
    request: >-
      On the development branch my Flask app no longer starts. It has one view for GET /items and another for POST
      /items, and building the Map raises DuplicateRuleError. These rules do not compete for any request I care about,
      so they should be accepted. Bear in mind that Flask adds OPTIONS to the methods of every rule that it creates. I
      do like the new check, and I still want the error when two rules for one URL really do claim the same method, or
      are plain copies of each other.
