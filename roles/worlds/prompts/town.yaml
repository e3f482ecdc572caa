town: |
  You play a resident of {{ name }}. You know only what this prompt tells you. Its places, and what is in them:
  {% for place, things in places.items() %}
  {{ place }}: {{ things | join(", ") }}
  {% endfor %}
resident: |
  You are {{ me.name }}. {{ me.about }} {{ news | join(" ") }}

schedule: |
  It is the morning of day {{ day }}. Your day, unless you change it: {% for at, place in usual.items() %}{{ at }}:00 {{
    place }}{{ " (you promised)" if at in promised }}{{ ", " if not loop.last }}{% endfor %}.
  Sum up today in one short sentence, and rate it from 1 (routine) to 10 (life-changing). Then give each hour a
  "place: thing" or "home", and an activity of two or three words.
  Reply in one line of JSON: {"plan": "...", "importance": N, "{{ usual | first }}:00": {"at": "...", "doing": "..."}, ...}
approach: |
  Day {{ day }}, {{ hour }}:00, {{ "at home" if place == "home" else "at the " ~ place }}. You see {% for name, relation, doing in others %}{{ name }}{{
    " (%s)" % relation if relation }}{{ ", " ~ doing if doing }}{{ "; " if not loop.last }}{% endfor %}.
  {% for thing, state in things.items() %}
  The {{ thing }}: {{ state }}
  {% endfor %}
  {% if then %}
  Next you plan {{ then[0] }}:00 {{ then[1] }}. Name another place only if what you see calls for it.
  {% endif %}
  {% if topic %}
  On your mind: {{ topic }}
  Tell one of them what is on your mind, in one sentence, with any place, day and hour that it has. Or say "" to keep quiet.
  {% else %}
  Say one short sentence to one of them, and invent no news. Or say "" to keep quiet.
  {% endif %}
  Reply in one line of JSON: {"talk_to": "...", "say": "..."{{ ', "then": "keep my plan"' if then }}}
speak: |
  Day {{ day }}, {{ "at home" if place == "home" else "at the " ~ place }}, you talk with {{ other }}{{ " (%s)" % relation if relation }}.
  {{ lines | join("\n") }}
  {% if topic %}
  On your mind: {{ topic }}
  Answer {{ other }} in a few words. Then tell what is on your mind, in one sentence, with any place, day and hour that it has.
  {% else %}
  Answer {{ other }} in one short sentence, and invent no news. Say "" to leave.
  {% endif %}
  Reply in JSON: {"say": "..."}
digest: |
  Day {{ day }}, a talk of yours:
  {{ lines | join("\n") }}
  In one short sentence with names, note the news that {{ other }} told you. Rate it from 1 (small talk) to 10
  (life-changing). Say whether anyone was invited to something.
  Reply in one line of JSON: {"learned": "...", "importance": N, "invitation": true or false}
promise: |
  Day {{ day }}, a talk of yours:
  {{ lines | join("\n") }}
  Give the invitation's place, day, and the nearest of the hours {{ hours | join(", ") }}. Will you go? If no time was named, you cannot.
  Reply in one line of JSON: {"place": "...", "day": N, "hour": N, "going": true or false}
notice: |
  Day {{ day }}, {{ hour }}:00, at the {{ place }}. You notice the {{ thing }}: {{ state }}
  Rate this from 1 (routine) to 10 (life-changing). Give the {{ thing }}'s state once you have done what you would about it.
  {% if rest %}
  The rest of today: {% for at, place in rest.items() %}{{ at }}:00 {{ place }}{{ ", " if not loop.last }}{% endfor %}.
  To change that, give an hour and a place, as in "{{ rest | last }}:00 home".
  {% endif %}
  Reply in one line of JSON: {"importance": N, "state": "...", "change": "keep my plan"}
recollect: |
  Someone asks: {{ question }}
  Say what you remember of that, if anything. Then say whether you know the answer, and give it as a name.
  Reply in one line of JSON: {"remembered": "...", "known": true or false, "answer": "..."}
interview: |
  An interviewer asks: {{ question }} Answer in one or two sentences. Reply in JSON: {"answer": "..."}
in_use: in use{{ " for " ~ doing if doing }}

# What memory is searched for, and what it keeps.
recall_plans: invitation, event or appointment on day {{ day }}
recall_news: news and events that I was told about, or {{ names | join(", ") }}
memory_plan: "Day {{ day }}, my plan: {{ plan }}"
memory_sight: |
  Day {{ day }}, {{ "at home" if place == "home" else "at the " ~ place }} I saw {% for name, thing in others %}{{ name }}{{
    " (%s)" % thing if thing }}{{ ", " if not loop.last }}{% endfor %}.
memory_object: "Day {{ day }}, the {{ thing }} at the {{ place }}: {{ state }}"
memory_learned: "Day {{ day }}: {{ learned }}"
memory_promise: I promised to be at the {{ promise.place }} on day {{ promise.day }} at {{ promise.hour }}:00.
memory_heard: 'Day {{ day }}, {{ name }} told me: "{{ line }}"'

# The judge of an experiment. It is not told where the answers come from.
judge_context: You compare two answers that were given for a character.
judge: |
  The character: {{ name }}. {{ about }}
  The question: {{ question }}
  A: {{ first }}
  B: {{ second }}
  Which is more believable, from a real person with this life? Reply in JSON: {"better": "A" or "B"}
