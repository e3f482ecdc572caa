# What the tools answer. Their descriptions are in ../prompts.yaml, where a team can replace them.
refused: "Refused: {{ refusal }}"
unknown_tool: "There is no tool '{{ name[:40] }}'. You have: {{ tools | join(', ') }}."
wrong_arguments: "{{ tool }} takes a JSON object with {{ names | join(', ') }}. Yours is wrong: {{ error }}."
wrong_argument: "The argument '{{ name }}' is wrong: {{ problem }}."
outside_project: "{{ path[:100] }} is outside the project. Use a relative path; only `run` reaches other places."
no_such_file: There is no file {{ path[:200] }} that you can use. {{ suggestion or "To list a folder, read it." }}
not_text: "{{ path }} is a binary file or a link."

# read
wrong_range: "{{ path }} has {{ total }} lines. Give a start within them, and an end after it."
more_lines: "[{{ total }} lines in all. To go on, read with start={{ start }}.]"

# search
wrong_pattern: "The pattern is no regular expression: {{ error }}. Escape its special characters."
nothing_to_search: There is no file or folder {{ path }}.
slow_search: The search takes too long. Use a simpler pattern.
more_matches: "[There are more matches. Narrow the pattern, or give a path.]"
no_match: No match.

# run
no_output: "[no output]"
output_cut: "[Cut. All of it is in $TMPDIR/{{ name }}.]"
changed_files: "[It changed these files: {{ paths | join(', ') }}]"
undone: |
  {% for path, refusal in refusals[:5] %}
  [Its change to {{ path }} is undone. {{ refusal }}]
  {% endfor %}
  {% if refusals[5:] %}
  [So are {{ refusals[5:] | length }} more.]
  {% endif %}

# edit, write and delete
empty_edit: "'new' must differ from 'old'."
edit_not_unique: >-
  'old' {% if count %}stands {{ count }} times in {{ path }}. Include more lines{% else %}is not in {{ path }}. Copy it
  exactly{% endif %}, without line numbers.
  {% if similar %}Its first line is like line {{ similar[:8] | join(", ") }}.{% endif %}
loses_lines: That would drop much of {{ path }}. Use edit, or delete the file first.
edited: Edited {{ path }} at line {{ line }}.
appended: Added to the end of {{ path }}.
wrote: Wrote {{ path }}.
deleted: Deleted {{ path }}.

# finish
finished: Done.

# The tools of MCP servers
answer_cut: "[Cut from {{ total }} characters. Ask for less to see the rest.]"
not_shown: "[The server also sent this, which cannot be shown: {{ kind }}]"
server_failed: "The server '{{ server }}' failed: {{ cause }}"
