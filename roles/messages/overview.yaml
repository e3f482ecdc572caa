# The headings under which a role is shown the project's files.
large_file: "{{ path }}{{ ' (large: change it with edits)' if to_edit }}"
excerpts: "{{ path }} (excerpts{{ ': change it with edits' if to_edit }})"
other_files: |
  Other files, not shown:
  {{ paths }}
more_files: and {{ count }} more
part: |
  {{ part.path }}, lines {{ part.lines.start }} to {{ part.lines.stop - 1 }}{{ ", in " ~ part.owner if part.owner }}
  {{ code }}
places: |
  {% if uses %}
  It is called at:
  {{ uses | join("\n") }}

  {% endif %}
  {% if parts %}
  These may matter, and are not shown:
  {% for part in parts %}
  {{ part.path }}:{{ part.lines.start }}-{{ part.lines.stop - 1 }} {{ part.title }}
  {% endfor %}
  {% endif %}
