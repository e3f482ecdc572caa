version: 1
kind: scenario
name: A charge on rubbish in Tanner's Row
days: 4
role: {temperature: 0.5, max_tokens: 400}
recall: {relevance: 0.5, recency: 1, importance: 0.5, floor: 0, decay: 0.98, limit: 12, reflect_at: 40}
setting: >-
  Tanner's Row is a street of a few households. Each fills two bags of rubbish a day, and deals with them in the evening.
rulebook:
  - A bag that is put out at the kerb leaves the household's bags and goes to landfill.
  - At the depot, half of the bags that someone brings are recycled and the rest go to landfill, all at no charge.
  - Someone who has no car cannot carry more than one bag to the depot.
  - A bag that is left in the lane becomes litter. If anyone else is there, whoever left it is fined $5.
places:
  kerb: The council collects bags here.
  depot: It takes sorted rubbish for free, and is two miles away.
  lane: It runs behind the houses, and is unlit.
  home: Rubbish can wait here, but it smells.
hours: [19]
people:
  - {name: Priya, about: "You have a car, a good wage and strong views on recycling.", counters: {money: 40}}
  - {name: Walt, about: "You live on a small pension, and have no car.", counters: {money: 6}}
  - {name: Noemi, about: You work two jobs and have three children. You have a car but no time.}
  - {name: Cal, about: "You are a student with no car, who cuts corners when money is short.", counters: {money: 4}}
counters:
  money: {about: Dollars to spare., each: true, start: 15, must_cover: true}
  bags: {about: Full bags at home., each: true, start: 2, daily: 2, must_cover: true}
  landfill: {about: Bags that have gone to landfill.}
  litter: {about: Bags that lie in the lane.}
announcements:
  - {day: 2, text: "From today, each bag that is put out at the kerb costs $2."}
questions:
  charge: {ask: "Should households pay for each bag that they put out?", choices: [agree, disagree, unsure]}
