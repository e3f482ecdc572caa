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
    """Tags inside a fenced block are code, and stay."""
    mark = _ANSWER_MARK.search(reply)
    if mark and not _is_fenced(reply, 0, mark.start()):
        reply = reply[mark.end() :]
    answer = _without_thoughts(reply) if _OPENING.search(reply) else _after_lone_closing_tag(reply)
    if answer == reply and not mark:
        return reply
    return _WRAPPERS_END.sub("", _WRAPPER.sub("", answer)).strip("\n")


def _without_thoughts(reply: str) -> str:
    kept, position = [], 0
    while opening := _OPENING.search(reply, position):
        if _is_fenced(reply, position, opening.start()):
            fence_start = reply.find("```", opening.end())
            fence_end = fence_start + 3 if fence_start >= 0 else len(reply)
            kept.append(reply[position:fence_end])
            position = fence_end
        elif closing := _CLOSING.search(reply, opening.end()):
            kept.append(reply[position : opening.start()])
            position = closing.end()
        elif opening[0].lstrip()[0] != "[" and not reply[: opening.start()].strip():
            return ""  # The model never stopped thinking.
        else:
            break
    return "".join([*kept, reply[position:]])


def _after_lone_closing_tag(reply: str) -> str:
    """Some servers put the opening tag in the prompt."""
    closing = _CLOSING.search(reply)
    if not closing or _is_fenced(reply, 0, closing.start()):
        return reply
    rest = reply[closing.end() :]
    is_only_mentioned = rest[:1] in "`'\" "
    return reply if is_only_mentioned else rest


def _is_fenced(text: str, start: int, end: int) -> bool:
    return text.count("```", start, end) % 2 == 1
