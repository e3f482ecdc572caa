user: You are {{ me.name }}. {{ me.about }}
analyst: You are a user researcher.

feature: |
  You play an ordinary person, who has this on offer and is free to ignore it.
  {{ feature | trim }}
  {{ variant | trim }}

  When a need comes up, you can "use" it, "skip" it this time, or "quit" it for good.
# Asked only for a thought, a small model repeats the need. Spelling out the steps makes it read the offer.
act: |
  Day {{ day }}: {{ need }}
  Say briefly what the offer's terms require of you, then whether someone with your life can do that. Then choose.
  Reply in one line of JSON: {"steps": "I must ...", "thought": "...", "action": "...", "bothered": true or false}
memory_act: "Day {{ day }}, I chose to {{ action }} it: {{ thought }}"

study: You study what people said when they held back from a product.
analyse: |
  {% for remark in remarks %}
  {{ loop.index }}. {{ remark }}
  {% endfor %}
  What does the product demand of these people that gets in their way? Name up to 3 such obstacles, the most common
  first, each with the numbers of its remarks.
  Reply in one line of JSON: {"themes": [{"theme": "Having to ...", "remarks": [1, 2]}]}
