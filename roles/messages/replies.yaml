# Why a model's reply was refused, and what to send instead.

# Any reply.
declined: "The model declined: {{ refusal }}"
truncated: The reply was cut off before its end. Write a shorter one.
empty: The reply is empty.
no_json: "The reply does not have the form that was asked for: there is no JSON object."
invalid_json: "The reply does not have the form that was asked for: the JSON is not valid ({{ error }})."
wrong_field: "The reply does not have the form that was asked for: {{ place | join('.') }}: {{ problem }}."
misquoted: >-
  The code has no {% for remark in remarks %}`{{ remark.quote[:200] }}` in {{ remark.path[:200] }}{{ "; " if not loop.last }}{% endfor %}.
  Give all your findings again, each with a line copied exactly.

# Which file a block is.
no_edit: You have changed no file. Make your edits with the tools.
no_files: The reply has no file. Give each file's name, then a fenced block of its code.
too_many_files: The reply has more than {{ most }} files. Send fewer.
unnamed_block: >-
  The block in line {{ line }} has no file name. Put the name alone on the line above it, or leave the block out.
unnamed_blocks: Several code blocks have no file name. Put each file's name above its block.
several_files_in_block: The block for {{ path }} holds several files. Give each its own block.
file_given_twice: Two blocks seem to be {{ path }}. Give the file once, and whole.
empty_block: "The block for {{ path }} is empty. Leave an unchanged file out, or write: DELETE {{ path }}"
commands: >-
  The commands in line {{ line }} are not run. Give each file in a block of its own, or write `DELETE path` or
  `RENAME old -> new`.
patch: >-
  {% if path %}The block for {{ path }}{% elif line %}The block in line {{ line }}{% else %}Text outside the fences{% endif %}
  is a patch in a form that cannot be applied. Give the file's name, then a fenced block that holds either the whole file or
  only <<<<<<< SEARCH, ======= and >>>>>>> REPLACE edits.

# Deleting and renaming.
nothing_to_remove: There is no file {{ path }} to remove. Name each file by its whole path.
target_exists: "{{ path }} cannot be renamed to {{ target }}, which exists."
not_removed: The request removes {{ path }}. Write the line `DELETE {{ path }}`, or `RENAME {{ path }} -> NEW_PATH`.

# Edits.
edit_incomplete: An edit of {{ path }} is incomplete. It needs SEARCH, ======= and REPLACE lines.
edit_without_search: An edit of {{ path }} has an empty SEARCH part. Quote the lines to replace.
edit_not_unique: >-
  The SEARCH lines that start {{ start }} {{ "stand %d times in" % count if count else "are not in" }} {{ path }}. Copy whole
  lines exactly, with their indentation, and enough of them to be unique.
line_outside_edit: The line {{ line }} for {{ path }} stands outside any edit.
encoding: >-
  {{ path }} is saved as {{ encoding }}, which has no {{ character }}. Leave lines that hold such a character as they are, and
  write new ones without it.

# Code that a rewritten file would lose.
placeholder: "{{ path }} leaves code out, at {{ line }}. Write the whole file."
lost_definitions: "{{ path }} has lost {{ names | join(', ') }}. Keep everything that the request does not remove."
lost_lines: >-
  {{ path }} would lose {{ lost }} of its {{ total }} lines, such as {{ example }}. Write the whole file. If they are meant to
  go, remove them with a <<<<<<< SEARCH, =======, >>>>>>> REPLACE edit.
fragment: "{{ path }} has {{ old }} lines, and the block only {{ new }}. Write the whole file, or edits."
