"""Drops the reasoning that some models write before their answer. Each family has its own tags for it."""

import re

_NAME = r"[\w:|]{0,16}?(?:think|thought|reason|analysis|scratch|reflect|monologue)[\w|]{0,16}"
_OPENING = re.compile(rf"(?im)^[ \t]*+[<\[◁](?!\|?end)({_NAME})[>\]▷]")
_CLOSING = re.compile(rf"(?i)[<\[◁](?:/{_NAME}|\|?end_{_NAME})[>\]▷]")
# What follows these is the answer, whatever came before.
_ANSWER_MARK = re.compile(r"<\|channel\|>final[^\n]{0,40}?<\|message\|>|<channel\|>|^\.\.\.done thinking\.$", re.M)
_WRAPPER = re.compile(r"(?i)\A\s*+<\|?(?:answer|response|final|output|begin_of_solution|start_response)\|?>")
_WRAPPERS_END = re.compile(
    r"(?i)<[|/](?:answer|response|final|output|end_of_solution|end_response|return|end)\|?>\s*+\Z"
)


def without_thinking(reply: str) -> str:
    if mark := _ANSWER_MARK.search(reply):
        reply = reply if _is_fenced(reply, 0, mark.start()) else reply[mark.end() :]
    kept, position, start = [], 0, 0
    while opening := _OPENING.search(reply, start):
        start = opening.end()
        if _is_fenced(reply, position, opening.start()):
            start = fence_end + 3 if (fence_end := reply.find("```", start)) >= 0 else len(reply)
            kept.append(reply[position:start])
            position = start
        elif closing := _CLOSING.search(reply, start):
            kept.append(reply[position : opening.start()])
            position = start = closing.end()
        elif opening[0].lstrip()[0] != "[" and not reply[: opening.start()].strip():
            return ""  # It never stopped thinking.
        else:
            break
    # Some servers put the opening tag in the prompt.
    closing = None if kept or start else _CLOSING.search(reply)
    if closing and not _is_fenced(reply, 0, closing.start()) and reply[closing.end() :][:1] not in "`'\" ":
        position = closing.end()
    answer = "".join([*kept, reply[position:]])
    return reply if answer == reply and not mark else _WRAPPERS_END.sub("", _WRAPPER.sub("", answer)).strip("\n")


def _is_fenced(text: str, start: int, end: int) -> bool:
    return text.count("```", start, end) % 2 == 1
