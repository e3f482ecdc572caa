version: 1
description: For `devteam review`. A reviewer suspects, a tester proves, and with --fix a programmer repairs.
roles:
  reviewer:
    phases:
      review: |
        Find bugs in this change: code that crashes on allowed input, or does not do what its docstring or the
        project's conventions say. Style is no finding, nor is behaviour that the description announces.
        Give each bug once, the most serious first, with the problem in one short sentence.
  tester:
    phases:
      prove: Write one small pytest test that fails if the suspected bug is real, and passes if the code is right.
  programmer:
chain:
  - {check: all}
  - loop: {until: review_clean, max: 3}
    steps:
      - {phase: review, role: reviewer, produces: findings}
      - {phase: prove, role: tester, produces: checks}
      - {phase: fix, role: programmer, produces: files}
