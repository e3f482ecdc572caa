# The specs that a team gets for tasks in the formats of HumanEval and MBPP.
function_spec: |
  # {{ name }}

  Write `main.py`, a module that completes this code. It prints nothing itself, and is called as in `$ {{ command }}`.

  {{ code }}

  {{ examples }}
problem_spec: |
  # Problem {{ number }}

  {{ text }}

  Write it in `main.py`, a module that prints nothing itself.

  {{ example }}
