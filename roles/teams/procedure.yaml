version: 1
description: After MetaGPT (Hong et al., 2023). Each role hands on a document, and reads only those that it needs.
roles:
  product_manager:
    extends: designer
    prompt: You are the product manager.
    phases:
      product: |
        Write the product's requirements: who uses it and for what, each rule that it must keep, each special case and each
        kind of bad input. Decide what is left open, add no feature, and leave the code's structure to the architect.
        {% if not changing %}
        Fix exactly how it takes its input and what it answers, since the tester sees no code.
        {% endif %}
  architect:
    extends: designer
    prompt: You are the architect.
    phases:
      architecture: |
        From the requirements, give the files, the data structures, the signature of each function that another file calls,
        and the order of calls in one typical use. Keep it in proportion to the work, and write no bodies.
  project_manager:
    extends: designer
    prompt: You are the project manager.
  engineer: {extends: programmer, prompt: You are the engineer.}
  qa_engineer: {extends: tester, prompt: You are the QA engineer.}
judge: qa_engineer
chain:
  - {phase: product, role: product_manager, requirements: true}
  - {phase: architecture, role: architect, reads: [product]}
  - {phase: plan, role: project_manager, produces: tasks, reads: [product, architecture]}
  - each: task
    steps:
      - parallel:
          - phase: cases
            role: qa_engineer
            reads: [product]
            prompt: "In a few lines, list the inputs that this task must handle, and their results: {{ task }}"
          - phase: approach
            role: architect
            reads: [architecture]
            prompt: "In a few lines, say which files and functions this task touches: {{ task }}"
      - {phase: write_tests, role: qa_engineer, produces: checks, reads: [product, cases]}
      - {phase: code, role: engineer, produces: files, reads: [product, architecture, approach]}
      - {phase: fix, role: engineer, produces: files, reads: [product, architecture], loop: {until: checks_hold, max: 3}}
