version: 1
kind: market
name: Two restaurants on Mill Street
days: 15
role: {temperature: 0.5, max_tokens: 400}
recall: {relevance: 0.3, recency: 1, importance: 0.3, floor: 0, decay: 0.97, limit: 5, reflect_at: 150}
# policy: {from_day: 6, tax: 0.1, price_cap: 14}
restaurants:
  - name: Copper Pot
    about: You are proud of your hearty cooking, and careful with money.
    funds: 1500
    rent: 80
    chef_pay: 110
    advert: Slow-cooked and generous
    menu:
      - {dish: Beef stew, price: 15, cost: 5.5}
      - {dish: Fish pie, price: 14, cost: 5}
      - {dish: Lentil soup, price: 9, cost: 2.5}
  - name: Green Wok
    about: You like to try things, and want to grow fast.
    funds: 1500
    rent: 80
    chef_pay: 100
    advert: Fresh and fiery
    menu:
      - {dish: Chilli beef, price: 15, cost: 5}
      - {dish: Prawn noodles, price: 14, cost: 5.5}
      - {dish: Tofu rice, price: 9, cost: 2.5}
customers:
  - {name: Ada, about: loves meat, budget: 16, group: family-1}
  - {name: Ben, about: eats light, budget: 18, group: family-1}
  - {name: Cleo, about: loves noodles, budget: 20, group: family-1}
  - {name: Dov, about: likes spice, budget: 16, group: family-1}
  - {name: Edda, about: likes comfort food, budget: 14, group: family-2}
  - {name: Finn, about: avoids dairy, budget: 16, group: family-2}
  - {name: Gia, about: loves fish, budget: 18, group: family-2}
  - {name: Hal, about: trusts reviews, budget: 14, group: family-2}
  - {name: Ida, about: is vegetarian, budget: 22, group: family-3}
  - {name: Jon, about: wants the best food, budget: 24, group: family-3}
  - {name: Kira, about: has a big appetite, budget: 26, group: family-3}
  - {name: Leo, about: wants a bargain, budget: 22, group: family-3}
  - {name: Mae, about: likes new dishes, budget: 12, group: family-4}
  - {name: Ned, about: loves meat, budget: 14, group: family-4}
  - {name: Opal, about: eats light, budget: 16, group: family-4}
  - {name: Pim, about: loves noodles, budget: 12, group: family-4}
  - {name: Quinn, about: likes spice, budget: 14, group: family-4}
  - {name: Rosa, about: likes comfort food, budget: 20, group: office-1}
  - {name: Sam, about: avoids dairy, budget: 22, group: office-1}
  - {name: Tess, about: loves fish, budget: 24, group: office-1}
  - {name: Ugo, about: trusts reviews, budget: 20, group: office-1}
  - {name: Vera, about: is vegetarian, budget: 18, group: office-2}
  - {name: Wes, about: wants the best food, budget: 20, group: office-2}
  - {name: Xia, about: has a big appetite, budget: 22, group: office-2}
  - {name: Yann, about: wants a bargain, budget: 18, group: office-2}
  - {name: Zoe, about: likes new dishes, budget: 20, group: office-2}
  - {name: Arlo, about: loves meat, budget: 13, group: friends-1}
  - {name: Bea, about: eats light, budget: 15, group: friends-1}
  - {name: Cy, about: loves noodles, budget: 17, group: friends-1}
  - {name: Dina, about: likes spice, budget: 25, group: friends-2}
  - {name: Eli, about: likes comfort food, budget: 27, group: friends-2}
  - {name: Fay, about: avoids dairy, budget: 29, group: friends-2}
  - {name: Gus, about: loves fish, budget: 15, group: friends-3}
  - {name: Hana, about: trusts reviews, budget: 17, group: friends-3}
  - {name: Ivo, about: is vegetarian, budget: 19, group: friends-3}
  - {name: Jade, about: wants the best food, budget: 15, group: friends-3}
  - {name: Kai, about: has a big appetite, budget: 30, group: couple-1}
  - {name: Lena, about: wants a bargain, budget: 32, group: couple-1}
  - {name: Mo, about: likes new dishes, budget: 19, group: couple-2}
  - {name: Nina, about: loves meat, budget: 21, group: couple-2}
  - {name: Otto, about: eats light, budget: 24, group: couple-3}
  - {name: Pia, about: loves noodles, budget: 26, group: couple-3}
  - {name: Rex, about: likes spice, budget: 10}
  - {name: Sia, about: likes comfort food, budget: 35}
  - {name: Tom, about: avoids dairy, budget: 17}
  - {name: Una, about: loves fish, budget: 12}
  - {name: Vic, about: trusts reviews, budget: 28}
  - {name: Willa, about: is vegetarian, budget: 15}
  - {name: Yara, about: wants the best food, budget: 21}
  - {name: Zed, about: has a big appetite, budget: 11}
