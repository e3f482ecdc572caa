version: 1
description: The programmer alone. One draft, checked but never repaired; the baseline.
roles:
  programmer: {writes: ["*"], memory: false}
chain:
  - {phase: code, role: programmer, produces: files}
  - {check: all}
