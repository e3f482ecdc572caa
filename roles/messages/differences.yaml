# What a role is told about a comparison of two versions.
one: |
  {{ difference.place or "At an unknown line" }}{{ ", labelled " ~ difference.label if difference.label }}{{ ": " ~ difference.reason if difference.reason }}
  {% if difference.label != "requested" %}
  {{ snippet }}
  before: {{ difference.before }}
  after:  {{ difference.after }}
  {% endif %}
all: |
  {{ summary }}
  {% for text in differences %}

  {{ text }}
  {% endfor %}
  {% if unreached %}

  No input reached: {{ unreached }}
  {% endif %}
for_reviewer: |
  devteam ran the code with and without the change, on the same inputs.{{ " Do not report the following again." if "```" in text }}
  {{ text }}
no_probe: No block of yours shows a value. Give fenced blocks in python, js, ts or sh.
wrong_labels: >-
  Give one label for each of the {{ count }} differences.
  {% if unbacked %}The quote for {{ unbacked | join(", ") }} stands nowhere. Copy at least three words exactly, or choose side_effect.{% endif %}
wrong_quote: That quote stands nowhere. Copy at least three words exactly, or choose side_effect.
answers_prevail: These points were settled later. They count as part of the spec, and overrule anything above.
answers: |
  {% for answer in answers %}
  - {{ answer.text }}
  {{ answer.input | trim | indent(4, true) }}
    The answer: {{ answer.chosen }}
  {% endfor %}
