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
  A menu has at most {{ market.most_dishes }} dishes. A chef serves {{ market.diners_per_chef }} diners a day well; with more, service suffers.
make_offer: |
  {% for page in books %}
  Day {{ page.day }}: {{ page.customers }} customers, food {{ "%.1f" % page.quality }}/10, service {{ page.service }}/10, profit ${{ (page.profit / 100) | round | int }}, funds ${{ (page.funds / 100) | round | int }}.
  {% endfor %}
  {% for dish in offer.menu %}
  {{ dish.dish }}: price {{ "%g" % dish.price }}, cost {{ "%g" % dish.cost }}, sold {{ books[-1].sold.get(dish.dish, 0) }}
  {% endfor %}
  Rent {{ "%g" % rent }} a day. Chefs: {{ chefs }}, each paid {{ "%g" % offer.chef_pay }} a day. Advert: {{ offer.advert or "none" }}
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
  Rate how much yesterday matters to you, from 1 (routine) to 10 (life-changing). Then decide for day {{ day }}, to earn
  the most, and say why in one short sentence. An advert is a few words, or "" for none. Reply in one line of JSON:
  {"importance": N, "why": "...", "chef_pay": N, "advert": "...", "menu": [{"dish": "...", "price": N, "cost": N}], "chefs": N}

listing: |
  You play a diner. The restaurants today:
  {% for one in restaurants %}
  {{ one.name }}{{ ", rated %s/5" % one.stars if one.stars }}{{ ', advertises "%s"' % one.advert if one.advert }}
  Menu: {% for dish, price in one.menu %}{{ dish }} ${{ "%g" % price }}{{ ", " if not loop.last }}{% endfor %}

  {% for review in one.reviews %}
  Review (service {{ review.service }}/10): {{ review.text }}
  {% endfor %}
  {% endfor %}
pick: |
  Choose where to eat{{ " together" if is_group }}, by the food, the price and the service. Give your main reason ({{ reasons | join(", ") }}),
  and why in a few words. Then pick {{ me.name ~ "'s" if is_group else "your" }} meal, for at most ${{ "%g" % me.budget }}, as "restaurant: dish", or "stay home".
  Last, rate how much your latest meal out matters to you, from 1 (routine, or none yet) to 10 (life-changing).
  Reply in one line of JSON: {"reason": "...", "why": "...", "meal": "...", "importance": N}
order: |
  You are at {{ restaurant }}. Order for each of the others the dish that they would pick:
  {% for one in others %}
  {{ one.name }} {{ one.about }}, and pays at most ${{ "%g" % one.budget }}.
  {% endfor %}
  Reply in one line of JSON: {"{{ others[0].name }}": "...", ...}
rate: |
  You had {{ dish }} at {{ restaurant }} for ${{ "%g" % price }}. The food was {{ quality }} out of 10, and the service {{ service }}.
  Review it in a few words. Reply in JSON: {"stars": 1 to 5, "text": "..."}

# What memory is searched for, and what it keeps.
recall_decisions: what I decided, and the profit and customers that followed
recall_meals: my meals at {{ names | join(" and ") }}
memory_decision: "Day {{ day }}, I decided: {{ why }}"
memory_result: Day {{ day }} brought {{ customers }} customers and a profit of ${{ (profit / 100) | round | int }}.
memory_meal: "Day {{ day }}: {{ dish }} at {{ restaurant }}, food {{ quality }}/10, service {{ service }}/10."
