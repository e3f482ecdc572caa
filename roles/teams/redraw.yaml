version: 1
extends: solo
description: The programmer alone, drafting again until the examples pass. A baseline that spends like a team.
edits:
  - replace: check
    with: {phase: code, name: redraw, role: programmer, produces: files, sees: [], temperature: 0.7, loop: {until: checks_hold, max: 12}}
