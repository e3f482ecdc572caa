# Why a reply to a proof, a vote or a plan is refused, and why a repair was dropped.
not_announced: The change's description does not say that. Write the test.
one_file: Give one test file, {{ path }}{{ ", with a function whose name starts with test" if is_python }}.
compiled_proof: >-
  The test's file is {{ path }}, so name its package or class to fit. It must also compile without the change, unless it is about
  new code. Give it a name that no other test has, and compare the result directly with a literal.
broken_proof: |
  Your test fails before it gets to the code. Mend it, unless this is the bug.
  {{ output }}
own_copy: The test defines its own {{ name }}. Import it from {{ module }} instead.
choice: The choice must be a number from 1 to {{ count }}.
task_count: Give between 1 and {{ most }} tasks.
dropped: Your last repair was dropped. {{ reason }}
fixed_nothing: It mended nothing.
failed: |
  The step '{{ title }}' failed:
  {{ failure }}
