version: 1
description: ChatDev's chain, in our own words. It has no tester, so the spec needs examples.
roles:
  chief-executive-officer: {prompt: You lead the company and speak for the customer., temperature: 0}
  chief-product-officer: {prompt: You decide what the product is and explain it to its users., temperature: 0}
  chief-technology-officer: {prompt: You choose the technology and keep it simple., temperature: 0}
  programmer: {writes: ["*", "!tests/*", "!test_*"]}
  code-reviewer: {prompt: You read code for bugs., temperature: 0}
  software-test-engineer: {prompt: You work out why a check fails., temperature: 0}
chain:
  - phase: demand_analysis
    role: chief-product-officer
    with: chief-executive-officer
    turns: 2
    prompt: In one line, name the kind of product that the spec needs, such as a command-line tool or a desktop app.
  - phase: language_choose
    role: chief-technology-officer
    with: chief-executive-officer
    turns: 2
    prompt: The sandbox runs {{ app.language }}. In one line, confirm the language and name any library that it needs.
  - phase: coding
    role: programmer
    produces: files
    sees: [notes, files]
    prompt: |
      Write all of the {{ "change" if changing else "app" }} in {{ app.language }}, so that it follows every rule of the spec.
      It runs as `{{ app.run_command }}`, and prints all that the examples show to standard output.
  - phase: code_complete
    role: programmer
    produces: files
    when: stubs
    loop: {until: no_stubs, max: 3}
    sees: [files, stubs]
    prompt: Write the real code for everything that is listed as unfinished. Keep the rest.
  - name: code_review
    loop: {until: review_clean, max: 3}
    steps:
      - phase: code_review_comment
        role: code-reviewer
        produces: findings
        sees: [files]
        prompt: Report the one most serious way in which the code breaks the spec, if there is any.
      - phase: code_review_modification
        role: programmer
        produces: files
        sees: [files, findings]
        prompt: Change the code so that it answers the review. Keep what works.
  - name: test
    loop: {until: checks_hold, max: 3}
    steps:
      - {check: all}
      - phase: test_error_summary
        role: software-test-engineer
        sees: [files, failures]
        prompt: In two sentences, say what in the code causes these failures.
      - phase: test_modification
        role: programmer
        produces: files
        sees: [notes, files, failures]
        reads: [test_error_summary]
        prompt: Fix the failures, for any input. Keep what works.
  - phase: environment_doc
    role: programmer
    sees: [files]
    file: requirements.txt
    prompt: |
      In one fenced block, list the packages that the code imports from outside the standard library, one a line.
      If there are none, put only `# none` in it.
  - phase: manual
    role: chief-product-officer
    sees: [files]
    file: manual.md
    prompt: Write a short manual in Markdown, which says what the app does, how to start it and how to use it.
