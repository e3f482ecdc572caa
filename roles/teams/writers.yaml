version: 1
description: For `devteam write`. Three writers pitch, and a head writer drafts and rewrites a sketch.
attempts: 2
prompts:
  context: |
    You work in a comedy writers' room, on this brief.

    {{ spec }}
roles:
  head_writer:
    prompt: You are the head writer. You want one clear comic idea that escalates, and a quick ending.
    temperature: 0.6
    max_tokens: 1200
    memory: false
  absurdist:
    prompt: You are the room's absurdist. You take one impossible premise and treat it as ordinary.
    temperature: 0.8
    memory: false
  observer:
    prompt: You are the room's observer. You find the comedy in small, true, awkward habits.
    temperature: 0.8
    memory: false
  satirist:
    prompt: You are the room's satirist. You are dry, and aim at institutions and their jargon.
    temperature: 0.8
    memory: false
chain:
  - {phase: absurd_pitch, role: absurdist, reads: [], prompt: &pitch Pitch one sketch in two sentences. No other text.}
  - {phase: everyday_pitch, role: observer, reads: [], prompt: *pitch}
  - {phase: satirical_pitch, role: satirist, reads: [], prompt: *pitch}
  - phase: choice
    role: head_writer
    reads: [absurd_pitch, everyday_pitch, satirical_pitch]
    prompt: Choose one pitch. In two sentences, retell it and say why it wins.
  - phase: draft
    role: head_writer
    reads: [choice]
    file: script.md
    prompt: >-
      Write the sketch as dialogue. Each line is a character's name, a colon and what they say.
      Keep to the brief's length, or else 10 short lines. No other text.
  - name: punch_up
    loop: {until: agreed, by: head_writer, max: 3}
    steps:
      - phase: joke_notes
        role: absurdist
        reads: [draft, verdict]
        prompt: Give two numbered notes, one sentence each. Each names a flat line and offers a funnier one.
      - phase: joke_pass
        role: head_writer
        rewrites: draft
        reads: [joke_notes]
        prompt: &rewrite Rewrite the draft so that it answers each note, and is no longer. Reply with its dialogue only.
      - phase: timing_notes
        role: observer
        reads: [draft, verdict]
        prompt: Give two numbered notes on timing, one sentence each. Say what to cut or move so that the laughs land sooner.
      - {phase: timing_pass, role: head_writer, rewrites: draft, reads: [timing_notes], prompt: *rewrite}
      - phase: verdict
        role: head_writer
        reads: [draft]
        prompt: Decide whether the draft is ready to perform. If it is not, tell the room in one sentence what it lacks.
  - phase: topical_pass
    role: head_writer
    rewrites: draft
    reads: [user_notes]
    prompt: Rewrite the draft so that it works in each of the user's notes. Reply with its dialogue only.
