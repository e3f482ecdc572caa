# The headings within a change, as a reviewer is shown it.
file: "File: {{ path }} ({{ status }}{{ ' from ' ~ old_path if status == 'renamed' }})"
whole_function: "@@ The whole function after the change, lines {{ first }} to {{ last }} @@"
