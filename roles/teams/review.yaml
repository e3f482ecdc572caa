version: 1
description: For `devteam review`. A reviewer suspects, a tester proves, and with --fix a programmer repairs.
roles:
  reviewer:
    phases:
      review: |
        Find bugs in this change: an input that worked before and now fails or gives a worse result, and new code that does not do
        what its documentation or the project's conventions say. Check what each removed line was for, and look up the callers
        and tests of what changed. Style is no finding, nor is behaviour that the change's description, documentation or tests
        announce, nor a fault that was there before. Give each cause once, the most serious first. Quote an added or a removed
        line, and name an input that shows the problem, in one or two sentences.
  tester:
    phases:
      prove: Write one small test that fails if the suspected bug is real, and passes if the code is right.
  programmer:
chain:
  - {check: all}
  - name: review_round
    loop: {until: review_clean, max: 3}
    steps:
      - {phase: review, role: reviewer, produces: findings}
      - {phase: prove, role: tester, produces: checks}
      - {phase: fix, role: programmer, produces: files}
