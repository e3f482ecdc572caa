version: 1
extends: default
description: Two designers debate, each writes a design, and the other roles vote for one.
roles:
  minimalist:
    extends: designer
    prompt: You are a designer who wants the smallest design that keeps every rule of the spec.
    phases:
      argue: &argue |
        In at most ten lines, say how you would settle what the {{ "request" if changing else "spec" }} leaves open, and why.
        Answer the other designer's last point, if there is one. Give way where they are right.
  sceptic:
    extends: designer
    prompt: You are a designer who looks for the input or the user that a design has forgotten.
    phases:
      argue: *argue
chain:
  - name: debate
    loop: {until: agreed, max: 3}
    steps:
      - {phase: argue, role: minimalist}
      - {phase: argue, role: sceptic}
  - name: designs
    keep: vote
    voters: [programmer, tester, reviewer]
    parallel:
      - {phase: design, role: minimalist, requirements: true}
      - {phase: design, role: sceptic, requirements: true}
  - {phase: write_tests, role: tester, produces: checks, reads: [design]}
  - {phase: code, role: programmer, produces: files, reads: [design]}
  - {phase: fix, role: programmer, produces: files, reads: [design], loop: {until: checks_hold, max: 4}}
