version: 1
description: For `devteam review`. A reviewer suspects, a tester proves, and with --fix a programmer repairs.
roles:
  reviewer:
    phases:
      review: |
        Find what a maintainer would not merge: a use that the project's documentation, tests or callers make or promise, and that
        now fails or gives a worse result, and new code that does not do what its documentation or the project's conventions say.
        Check what each removed line was for. Look up callers and tests only where the diff leaves you in doubt. Style is no finding,
        nor is an input that no real caller would give, behaviour that the change's description, documentation or tests announce,
        or a fault that was there before. Give each cause once, the most serious first. Quote an added or a removed line, and name
        an input that shows the problem, in one or two sentences. A test will try that input, so you need not run it.
        You may add up to three remarks on design, security, speed or missing tests, with a fourth severity, "advice". Most changes need none.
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
