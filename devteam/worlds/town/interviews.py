"""The closing interview, which measures what each resident knows."""

from devteam.worlds.context import WorldContext, form, one_line, text_of
from devteam.worlds.town.schema import Town

# No names are offered, as a model would pick one of them.
_RECOLLECTION = form(remembered=text_of(240), known=bool, answer=text_of(40))
_ACCOUNT = form(answer=text_of(300))


def interview(world: WorldContext, town: Town, context: str) -> None:
    for number, me in enumerate(town.people.values()):
        for key, news in town.news.items():
            memories = world.recollect(me.key, news.question, as_answer=True)
            said = world.decide(
                me.key, "recollect", _RECOLLECTION, context, memories=memories, is_exact=True, question=news.question
            )
            claim = one_line(said.answer) if said and said.known else ""
            remembered = one_line(said.remembered) if said else ""
            names = meant(claim, me.name, list(town.people))
            world.tell("recounted", me.name, claim, news=key, names=names, remembered=remembered)
        for question in town.questions if number < town.interviewed else []:
            memories = world.recollect(me.key, question)
            if told := world.decide(me.key, "interview", _ACCOUNT, context, memories=memories, question=question):
                world.tell("answered", me.name, one_line(told.answer), question=question, about=me.about)


def meant(claim: str, speaker: str, names: list[str]) -> list[str]:
    """The residents that an answer can mean: those who share the most of its words."""
    words = set("".join(letter if letter.isalnum() else " " for letter in claim.casefold()).split())
    if words & {"i", "me", "myself"} and len(words) <= 2:
        return [speaker]
    shared = {name: len(words & set(name.casefold().replace("-", " ").split())) for name in names}
    return [name for name, count in shared.items() if count and count == max(shared.values())]
