version: 1
extends: solo
description: The programmer alone, drafting again until the examples pass. A baseline that spends like a team.
chain:
  - {phase: code, role: programmer, produces: files}
  - loop: {until: checks_hold, max: 12}
    steps:
      - {check: all}
      - {phase: code, role: programmer, produces: files, sees: [], temperature: 0.7}
