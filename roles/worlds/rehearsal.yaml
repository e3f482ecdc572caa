version: 1
kind: rehearsal
name: Lending tools between neighbours
days: 14
role: {temperature: 0.5, max_tokens: 400}
recall: {relevance: 0.5, recency: 1, importance: 0.3, floor: 0, decay: 0.98, limit: 5, reflect_at: 40}
first_users: 8
feature: Shed Share is a free app for borrowing tools from neighbours. You ask for a tool, and someone nearby offers one.
variants:
  porch: The lender leaves it in a box on their porch, and you fetch it when you like.
  # The obstacle is in this description alone. See whether the report's friction names it.
  desk: The lender leaves it at the library's desk, where you fetch it on a weekday between 10:00 and 12:00.
occasions:
  - {need: You need a drill to hang a shelf., borrow: drill}
  - {need: "The gutter is blocked, and you have no ladder.", borrow: ladder}
  - {need: Your bicycle needs a wrench that you lack., borrow: wrench}
  - {need: The hedge needs a trimmer., borrow: trimmer}
  - {need: "A pipe drips, and you need a pipe wrench.", borrow: wrench}
  - {need: You want to sand an old table., borrow: sander}
users:
  - name: Amara
    about: You are a nurse on day shifts from 7:00 to 19:00.
    busy: [{start: 7, end: 19}]
    owns: [drill]
  - name: Bertil
    about: You are retired, with free days and little patience for apps.
    owns: [ladder, trimmer, wrench]
  - name: Chiara
    about: You are a student with no money and no car.
    busy: [{days: [Monday, Tuesday, Thursday], start: 9, end: 16}]
  - name: Dmitri
    about: You commute to an office and are home after 18:00.
    busy: [{start: 7, end: 18}]
    owns: [sander, ladder]
  - name: Elke
    about: You work from home and have twins of two.
    busy: [{start: 9, end: 13}]
    owns: [trimmer]
  - name: Farid
    about: You teach all day and like to own good tools.
    busy: [{start: 8, end: 16}]
    owns: [drill, wrench, sander]
  - name: Gwen
    about: You have just moved here and know nobody.
  - name: Hugo
    about: You bake at night and sleep until noon.
    busy: [{days: [Monday, Tuesday, Wednesday, Thursday, Friday, Saturday], start: 0, end: 12}]
    owns: [wrench]
  - name: Imani
    about: You use a wheelchair and plan each trip.
    owns: [drill]
  - name: Jorge
    about: You drive a lorry and are home only at weekends.
    busy: [{start: 0, end: 24}]
    owns: [ladder, wrench]
  - name: Katya
    about: You are a freelancer who hates waste.
    owns: [sander, trimmer]
  - name: Lowell
    about: You are a private person, and dislike owing favours.
    busy: [{start: 9, end: 17}]
    owns: [drill, ladder]
