version: 1
extends: default
description: Three reviewers read the code side by side, for correctness, safety and upkeep.
roles:
  auditor:
    extends: reviewer
    prompt: You are the security auditor.
    phases:
      security: |
        Follow each input that an outsider controls. Report where it reaches a shell, a query, a path or a page unchecked, or
        can use up memory or time, with an input that shows it. Report nothing else.
  maintainer:
    extends: reviewer
    prompt: You will maintain this code.
    phases:
      upkeep: |
        Report what would make the next change go wrong: one rule kept in two places, an error that is swallowed, a name
        that misleads. Taste is no finding. These findings are minor, and an empty list is a good answer.
chain:
  - {phase: design, role: designer, requirements: true}
  - {phase: write_tests, role: tester, produces: checks}
  - {phase: code, role: programmer, produces: files}
  - {phase: fix, role: programmer, produces: files, loop: {until: checks_hold, max: 4}}
  - {check: all}
  - name: review_round
    when: checks_hold
    loop: {until: green, max: 2}
    steps:
      - name: panel
        keep: all
        when: checks_hold
        parallel:
          - {phase: review, role: reviewer, produces: findings, sees: [notes, files]}
          - {phase: security, role: auditor, produces: findings}
          - {phase: upkeep, role: maintainer, produces: findings}
      - {phase: fix, name: fix_findings, role: programmer, produces: files}
      - {check: all, name: recheck}
