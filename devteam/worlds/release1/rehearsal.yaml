version: 1
kind: rehearsal
name: Lending tools between neighbours
days: 14
role: {temperature: 0.5, max_tokens: 400}
recall: {relevance: 0.5, recency: 1, importance: 0.3, floor: 0, decay: 0.98, limit: 2, reflect_at: 20}
feature: Shed Share is a free app for borrowing tools from neighbours. You ask for a tool, and someone nearby offers one.
variants:
  porch: The lender leaves it in a box on their porch, and you fetch it when you like.
  # The obstacle is in this description alone. See whether the report's friction names it.
  desk: The lender leaves it at the library's desk, where you fetch it on a weekday between 10:00 and 12:00.
occasions:
  - You need a drill to hang a shelf.
  - The gutter is blocked, and you have no ladder.
  - Your bicycle needs a wrench that you lack.
  - The hedge needs a trimmer.
  - A pipe drips, and you need a pipe wrench today.
  - You want to sand an old table.
users:
  - {name: Amara, about: You are a nurse on day shifts from 7:00 to 19:00.}
  - {name: Bertil, about: "You are retired, with free days and little patience for apps."}
  - {name: Chiara, about: You are a student with no money and no car.}
  - {name: Dmitri, about: You commute to an office and are home after 18:00.}
  - {name: Elke, about: You work from home and have twins of two.}
  - {name: Farid, about: You teach all day and like to own good tools.}
  - {name: Gwen, about: You have just moved here and know nobody.}
  - {name: Hugo, about: You bake at night and sleep until noon.}
  - {name: Imani, about: You use a wheelchair and plan each trip.}
  - {name: Jorge, about: You drive a lorry and are home only at weekends.}
  - {name: Katya, about: You are a freelancer who hates waste.}
  - {name: Lowell, about: "You are a private person, and dislike owing favours."}
