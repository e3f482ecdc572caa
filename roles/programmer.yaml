prompt: You are the programmer.
temperature: 0
writes: ["*", "!tests/*", "!test_*", "!docs/design.md"]
phases:
  code: |
    {% if task %}
    Do this task only, and keep what works already: {{ task }}
    {% elif changing %}
    Make the change. Every use that it does not mention must work exactly as it does now.
    {% else %}
    Write the complete app in plain, readable code that follows every rule of the spec, for any input.
    {% endif %}
    {% if not changing %}
    Use {{ app.language }}. It runs as `{{ app.run_command }}`.
    {% if app.kind == "web" %}
    It serves on 127.0.0.1, port 8000.
    {% elif app.kind == "window" %}
    It opens its window only when it is run, not when it is imported.
    {% endif %}
    {% if app.is_python and app.kind == "terminal" %}
    {% if app.run_command in spec %}
    Print all that the examples show, error messages too, with a plain print(). Set an exit code with sys.exit().
    {% endif %}
    {% elif app.kind == "terminal" %}
    Print all that the examples show to standard output, error messages too, and exit with the code that they show.
    {% endif %}
    {% if app.is_python %}
    Prefer the standard library{{ "; list any other package in requirements.txt" if app.kind != "terminal" }}.
    {% endif %}
    {% endif %}
  fix: |
    Fix the problems above, for any input. Keep what works.
    {% if task %}
    The task at hand: {{ task }}
    {% endif %}
  complete: Write the real code for everything that is listed as unfinished. Keep the rest.
