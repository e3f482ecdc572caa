owner: You own the restaurant {{ me.name }}. {{ me.about }}
table: |
  {% if members | length == 1 %}
  You are {{ members[0].name }}, who {{ members[0].about }}.
  {% else %}
  You choose for a group: {% for member in members %}{{ member.name }} {{ member.about }}{{ "; " if not loop.last }}{% endfor %}.
  {% endif %}

trade: |
  You play a restaurant owner who competes for {{ market.customers | length }} customers. Dearer ingredients (cost) and
  better-paid chefs make better food. An advert costs ${{ "%g" % market.advert_price }} a day. Run out of funds, and you close.
  A menu has at most {{ market.most_dishes }} dishes.
manage: |
  {% for page in books %}
  Day {{ page.day }}: {{ page.customers }} customers, profit ${{ (page.profit / 100) | round | int }}, funds ${{ (page.funds / 100) | round | int }}.
  {% endfor %}
  {% for dish in offer.menu %}
  {{ dish.dish }}: price {{ "%g" % dish.price }}, cost {{ "%g" % dish.cost }}, sold {{ books[-1].sold.get(dish.dish, 0) }}
  {% endfor %}
  Chef pay {{ "%g" % offer.chef_pay }}. Advert: {{ offer.advert or "none" }}
  {% for review in reviews %}
  Review, {{ review.stars }}/5: {{ review.text }}
  {% endfor %}
  {% for rival in rivals %}
  Your rival {{ rival.name }}{{ " had %d customers and" % rival.customers if rival.customers is not none }} sells {% for dish, price in rival.menu %}{{ dish }} ${{ "%g" % price }}{{ ", " if not loop.last }}{% endfor %}.
  {% for review in rival.reviews %}
  Its review, {{ review.stars }}/5: {{ review.text }}
  {% endfor %}
  {% endfor %}
  {% if policy.tax %}
  A tax takes {{ "%g" % (policy.tax * 100) }}% of sales.
  {% endif %}
  {% if policy.price_cap is not none %}
  By law no dish may sell for more than ${{ "%g" % policy.price_cap }}.
  {% endif %}
  Decide for day {{ day }}, to earn the most. Reply in one line of JSON:
  {"why": "one short sentence", "chef_pay": N, "advert": "a few words", "menu": [{"dish": "...", "price": N, "cost": N}]}

listing: |
  You play a diner. The restaurants today:
  {% for one in restaurants %}
  {{ one.name }}{{ ", rated %s/5" % one.stars if one.stars }}{{ ', advertises "%s"' % one.advert if one.advert }}
  Menu: {% for dish, price in one.menu %}{{ dish }} ${{ "%g" % price }}{{ ", " if not loop.last }}{% endfor %}

  {% for review in one.reviews %}
  Review: {{ review.text }}
  {% endfor %}
  {% endfor %}
choose: |
  Pick a meal for at most ${{ "%g" % budget }}, or "stay home". Reply in JSON: {"meal": "restaurant: dish"}
rate: |
  You had {{ dish }} at {{ restaurant }} for ${{ "%g" % price }}. The food was {{ quality }} out of 10.
  Review it in a few words. Reply in JSON: {"stars": 1 to 5, "text": "..."}

# What memory is searched for, and what it keeps.
recall_decisions: what I decided, and the profit and customers that followed
recall_meals: my meals at {{ names | join(" and ") }}
memory_decision: "Day {{ day }}, I decided: {{ why }}"
memory_result: Day {{ day }} brought {{ customers }} customers and a profit of ${{ (profit / 100) | round | int }}.
memory_meal: "Day {{ day }}: {{ dish }} at {{ restaurant }}, {{ quality }}/10."
