version: 1
extends: default
description: For larger apps. Each task is coded, tested, debugged and committed before the next.
chain:
  - {phase: plan, role: designer, produces: tasks}
  - each: task
    steps:
      - {phase: write_tests, role: tester, produces: checks}
      - {phase: code, role: programmer, produces: files}
      - {phase: complete, role: programmer, produces: files, sees: [files, stubs], when: stubs, loop: {until: no_stubs, max: 2}}
      - {phase: fix, role: programmer, produces: files, sees: [files, failures, findings], loop: {until: checks_hold, max: 3}}
  - name: review_round
    loop: {until: green, max: 2}
    steps:
      - {check: all}
      - {phase: review, role: reviewer, produces: findings, when: checks_hold}
      - {phase: fix, name: fix_findings, role: programmer, produces: files, sees: [files, failures, findings]}
