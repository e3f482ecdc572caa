version: 1
kind: town
name: Alder Ford
days: 2
role: {temperature: 0.5, max_tokens: 600}
recall: {relevance: 1, recency: 0.2, importance: 0.8, floor: 0.3, decay: 0.97, reflect_at: 100}
talks_a_day: 2
lines: 3
places:
  cafe: [counter, table]
  park: [bench, flower bed]
  library: [desk, shelves]
  shop: [till, aisle]
  pub: [bar, dartboard]
  school: [classroom, yard]
  clinic: [surgery, waiting room]
  workshop: [workbench, kiln]
news:
  party:
    source: Odile Marsh
    text: You are giving a lantern party at the cafe on day 2 at 18:00, and invite everyone you meet.
    question: Who, if anyone, is giving a party?
    words: [party, lantern]
    gathering: {place: cafe, day: 2, hour: 18}
  candidacy:
    source: Hollis Grant
    text: You are running for mayor, and tell everyone you meet.
    question: Who, if anyone, is running for mayor?
    words: [mayor, election, candida, campaign]
questions:
  - What have you been doing these last days, and with whom?
  - What do you make of the people that you have met lately?
# The first eight make a town of their own: --set population=8
residents:
  - name: Odile Marsh
    about: You run the cafe, and love a full room.
    routine: {9: cafe, 20: home}
    knows: {Teo Banerjee: your friend, Wren Castell: your cook}
  - name: Hollis Grant
    household: grant
    about: You are a retired engineer who worries about the old bridge.
    routine: {9: park, 11: cafe, 13: shop, 15: library, 18: home}
    knows: {Ines Grant: your wife, Bram Okoye: your chess partner}
  - name: Teo Banerjee
    about: You are the librarian, and pass on everything that you hear.
    routine: {9: library, 13: cafe, 15: library, 18: pub}
    knows: {Odile Marsh: your friend, Juno Pell: a regular reader}
  - name: Bram Okoye
    about: You keep the shop. You are dry and practical.
    routine: {9: shop, 18: pub}
    knows: {Hollis Grant: your chess partner}
  - name: Juno Pell
    about: You study botany, and are new in town and keen on company.
    routine: {9: library, 13: park, 15: cafe, 18: pub, 20: home}
    knows: {Teo Banerjee: the librarian}
  - name: Ines Grant
    household: grant
    about: You are a gardener, warm and outspoken.
    routine: {9: park, 13: shop, 15: park, 18: home}
    knows: {Hollis Grant: your husband}
  - name: Caspar Lund
    household: lund
    about: You run the pub, and like an argument.
    routine: {9: home, 11: shop, 13: pub}
    knows: {Suki Adair: your lodger}
  - name: Suki Adair
    household: lund
    about: You are a painter who works wherever there are people.
    routine: {9: cafe, 11: park, 15: library, 18: pub}
    knows: {Caspar Lund: your landlord}
  - name: Wren Castell
    household: castell
    about: You cook at the cafe and are saving for a food van.
    routine: {9: cafe, 15: shop, 18: home}
    knows: {Odile Marsh: your employer, Milo Castell: your brother}
  - name: Milo Castell
    household: castell
    about: You repair bicycles and play the fiddle.
    routine: {9: workshop, 13: cafe, 15: workshop, 18: pub}
    knows: {Wren Castell: your sister, Dara Quill: your bandmate}
  - name: Dara Quill
    about: You teach music, and are always short of time.
    routine: {9: school, 15: library, 18: pub}
    knows: {Milo Castell: your bandmate, Petra Voss: your head teacher}
  - name: Petra Voss
    about: You are the head teacher, and want a new school roof.
    routine: {9: school, 18: park, 20: home}
    knows: {Dara Quill: your colleague, Anselm Voss: your father}
  - name: Anselm Voss
    about: You are a retired postman who knows every street.
    routine: {9: park, 11: clinic, 13: cafe, 15: park, 18: home}
    knows: {Petra Voss: your daughter, Hollis Grant: an old friend}
  - name: Noor Haddad
    about: You are the doctor, discreet and often tired.
    routine: {9: clinic, 18: shop, 20: home}
    knows: {Felix Amari: your nurse}
  - name: Felix Amari
    household: amari
    about: You are a nurse who runs at lunchtime.
    routine: {9: clinic, 13: park, 15: clinic, 18: pub}
    knows: {Noor Haddad: your colleague, Lotte Amari: your wife}
  - name: Lotte Amari
    household: amari
    about: You write the town's newsletter and need stories.
    routine: {9: cafe, 11: library, 13: shop, 15: school, 18: pub}
    knows: {Felix Amari: your husband, Teo Banerjee: your best source}
  - name: Ravi Thorne
    household: thorne
    about: You are a carpenter of few words.
    routine: {9: workshop, 13: shop, 15: workshop, 18: home}
    knows: {Milo Castell: your workshop neighbour, Esme Thorne: your daughter}
  - name: Esme Thorne
    household: thorne
    about: You are in your last year of school and want to travel.
    routine: {9: school, 15: park, 18: library, 20: home}
    knows: {Ravi Thorne: your father, Kit Oyelaran: your classmate}
  - name: Kit Oyelaran
    about: You are a pupil who helps in the shop.
    routine: {9: school, 15: shop, 18: park, 20: home}
    knows: {Esme Thorne: your classmate, Bram Okoye: your employer}
  - name: Greta Sand
    about: You keep bees, and distrust the council.
    routine: {9: park, 11: shop, 13: home, 18: pub}
    knows: {Ines Grant: a fellow gardener}
  - name: Yusuf Bell
    about: You are an accountant who works from any table.
    routine: {9: cafe, 13: library, 18: home}
    knows: {Bram Okoye: your client, Caspar Lund: your client}
  - name: Marnie Fox
    about: You drive the deliveries and chat at each stop.
    routine: {9: shop, 11: cafe, 13: clinic, 15: school, 18: pub}
    knows: {Bram Okoye: a customer}
  - name: Oskar Reyes
    household: reyes
    about: You are a shy programmer who wants to get out more.
    routine: {9: home, 13: cafe, 15: home, 18: park}
    knows: {Talia Reyes: your partner}
  - name: Talia Reyes
    household: reyes
    about: You are a potter preparing an exhibition.
    routine: {9: workshop, 15: cafe, 18: park, 20: home}
    knows: {Oskar Reyes: your partner, Suki Adair: a fellow artist}
  - name: Cormac Lyle
    about: You are the school's caretaker and coach its team.
    routine: {9: school, 13: workshop, 15: park, 18: pub}
    knows: {Petra Voss: your head teacher}
