prompt: You are the tester.
temperature: 0
writes: ["tests/*", "test/*", "*/tests/*", "test_*", "*/test_*", "*_test.*", "*.test.*"]
phases:
  write_tests: |
    {% if task %}
    Write 2 short tests of this task only: {{ task }}
    {% elif changing %}
    Write up to 3 short tests of the requested change itself. Each must fail today, and pass once the change is made.
    {% else %}
    Write 5 short tests, each for a different rule of the spec that its examples do not show, such as zero, a limit or bad input.
    {% endif %}
    Use tiny inputs whose result is short and certain.
