prompt: You are the designer.
temperature: 0
phases:
  design: |
    {% if changing %}
    Say what the request changes, as briefly as you can and in its own words. Add nothing to it.
    {% else %}
    List the rules that the app must follow, numbered, one short line each, in the spec's own words.
    Include each special case and each kind of bad input that the spec names. Add nothing to the spec.
    {% endif %}
    {% if app.kind == "window" %}
    Then name the classes and methods in {{ app.entry }} through which tests can use the app without clicking.
    {% elif "$ " not in spec and not changing %}
    Where the spec leaves it open, fix exactly how `{{ app.run_command }}` takes its input and what it prints.
    {% endif %}
    {{ "One paragraph" if changing else "At most %d rules" % (6 if spec | length < 1200 else 15) }}, no code, no other text.
  plan: |
    Split the work into at most 6 small tasks, in the order in which to build them. Each adds behaviour that can be
    tested by running the app, and the first gives an app that runs. A goal is one sentence.
