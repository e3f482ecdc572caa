version: 1
extends: default
description: Two programmers work apart, and the checks choose. Name the second model in roles/rival.yaml.
roles:
  rival:
chain:
  - {phase: design, role: designer, requirements: true}
  - {phase: write_tests, role: tester, produces: checks}
  - name: rival_code
    keep: checks
    parallel:
      - {phase: code, role: programmer, produces: files}
      - {phase: code, role: rival, produces: files}
  - name: repair
    loop: {until: checks_hold, max: 3}
    steps:
      - {check: all}
      - keep: checks
        parallel:
          - {phase: fix, role: programmer, produces: files}
          - {phase: fix, role: rival, produces: files}
