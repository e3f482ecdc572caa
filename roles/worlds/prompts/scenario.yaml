player: You are {{ me.name }}. {{ me.about }}
scene: |
  {{ scenario.setting | trim }}
  The places:
  {% for place, about in scenario.places.items() %}
  {{ place }}: {{ about }}
  {% endfor %}
  {% for name, counter in scenario.counters.items() %}
  The counter "{{ name }}"{{ ", of which each person has their own" if counter.each }}: {{ counter.about }}
  {% endfor %}
  {% for one in announced %}
  Announced on day {{ one.day }}: {{ one.text }}
  {% endfor %}
attempt: |
  Day {{ day }}, {{ hour }}:00.{% for name, value in counts.items() %} {{ name }}: {{ value }}.{% endfor %}

  Choose a place, and say in one sentence what you try to do or say there. Those who are there will see it, and a game
  master decides what comes of it. Rate it from 1 (routine) to 10 (life-changing).
  Reply in one line of JSON: {"place": "...", "action": "...", "importance": N}
poll: |
  {% for name, value in counts.items() %}{{ name }}: {{ value }}. {% endfor %}Someone asks: {{ question.ask }}
  Give your reason in one sentence, and then one of these answers: {{ question.choices | join(", ") }}.
  Reply in one line of JSON: {"why": "...", "answer": "..."}

rulebook: |
  {% for rule in rulebook %}
  Rule {{ loop.index }}: {{ rule }}
  {% endfor %}
resolve: |
  Day {{ day }}, {{ hour }}:00. {{ person.name }}'s own notes say: {{ person.about }}
  Their counters and the shared ones:{% for name, value in counts.items() %} {{ name }} {{ value }}{{ "," if not loop.last }}{% else %} none{% endfor %}.
  Place: {{ place }}.{{ " Nobody else is there." if not around }}
  {% for name, attempt, outcome in around %}
  {{ name }} is there too, and attempts: {{ attempt }}{{ " Already counted: " ~ outcome if outcome }}
  {% endfor %}
  {{ person.name }} attempts: {{ action }}
  Say in one sentence what comes of it by the rules, and whether it works. Then give the change to each counter, or 0{%
  for name, counter in counters.items() %}{{ ":" if loop.first else "," }} {{ name }} from {{ -counter.step }} to {{ counter.step }}{% endfor %}.
  Reply in one line of JSON: {"outcome": "...", "works": true or false, "changes": { {%- for name in counters %}"{{ name }}": N{{ ", " if not loop.last }}{% endfor -%} }}
lacking: There was not enough {{ counters | join(" or ") }} for it.

memory_attempt: "Day {{ day }}, {{ place }}: {{ action }} What came of it: {{ outcome }}"
memory_sight: 'Day {{ day }}, {{ place }}, {{ name }}: "{{ action }}"{{ " It failed." if not worked }}'
