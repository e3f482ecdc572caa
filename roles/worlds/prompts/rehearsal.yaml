user: You are {{ me.name }}. {{ me.about }}
analyst: You are a user researcher.

feature: |
  You play an ordinary person, who has this on offer and is free to ignore it.
  {{ feature | trim }}
  {{ variant | trim }}

  When a need comes up, you can "use" it, "skip" it this time, or "quit" it for good.
consider: |
  Day {{ day }}, a {{ weekday }}: {{ need }}
  Your free time: {% for name, hours in free.items() %}{{ name }} {{ hours | join(":00, ") ~ ":00" if hours else "none" }}{{ "; " if not loop.last }}{% endfor %}.
  Say in one short sentence how the offer's terms suit you. Choose{{ ", and pick one free moment to try it" if has_time }}. Say whether the terms
  bother you, and rate the matter from 1 (routine) to 10 (life-changing). Reply in one line of JSON:
  {"thought": "...", "action": "...", {{ '"when": "...", ' if has_time }}"bothered": true or false, "importance": N}
remark: |
  {{ outcome }}
  Tell {{ other }} how it went, in one short sentence. Rate it from 1 (routine) to 10 (life-changing).
  Reply in one line of JSON: {"say": "...", "importance": N}

# The game master reads each variant once, and then rules on each attempt that is made in open hours.
offer: |
  {{ feature | trim }}
  {{ variant | trim }}
read_hours: |
  Does this text limit the days or hours at which it can be used? Give those days, and the hours from 0 to 24.
  Reply in one line of JSON: {"limited": true or false, "days": ["...", ...], "start": N, "end": N}
read_demand: |
  Apart from days and hours, what must a person have, pay, do or be able to do to use this? Keep to what the text
  says or plainly implies. Say whether any of it could stop an ordinary person.
  Reply in one line of JSON: {"has_demand": true or false, "demand": "..."}
rule: |
  It demands: {{ demand }}
  {{ user.name }} tries it on a {{ weekday }} at {{ hour }}:00, a moment when they are free and it is open.
  Their own notes say: {{ user.about }} {{ need }}
  Can they go through with it? They can, unless their life as it is described stops them. Give the reason in one sentence.
  Reply in one line of JSON: {"reason": "...", "can": true or false}
opening: >-
  {% if open %}It is open only from {{ open.start }}:00 to {{ open.end }}:00, on {{ open.days | join(", ") }}.{%
  else %}It is open at all hours.{% endif %}
closed: It was closed. {{ opening }}
no_lender: Nobody who takes part had a {{ thing }} to lend.

memory_act: "Day {{ day }}, I chose to {{ action }} it: {{ thought }}"
memory_attempt: >-
  Day {{ day }}, I tried it on {{ weekday }} at {{ hour }}:00, and {{ "failed. " ~ failure if failure else "it worked." }}
memory_lent: Day {{ day }}, I lent my {{ thing }} to {{ name }} through it.
memory_heard: 'Day {{ day }}, {{ name }} told me: "{{ line }}"'
memory_reminder: 'Day {{ day }}, it sent me a message: "{{ text }}"'

failure: "{{ failure.who }} tried on {{ failure.facts.weekday }} at {{ failure.hour }}:00, and failed. {{ failure.text }}"
study: You study what people said when they held back from a product, and their failed attempts to use it.
analyse: |
  {% for remark in remarks %}
  {{ loop.index }}. {{ remark }}
  {% endfor %}
  What does the product demand of these people that gets in their way? Name up to 3 such obstacles, the most common
  first. Give each once, as one sentence with its specifics, and with the numbers of its remarks.
  Reply in one line of JSON: {"themes": [{"theme": "People are held back because ...", "remarks": [1, 2]}]}
