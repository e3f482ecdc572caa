"""Tells a request for new behaviour from one that must keep behaviour, such as a refactor, an upgrade or docs.

Only the user's words decide, so no model can talk its way out of showing its work. An unclear request is for new
behaviour.
"""

import re

from devteam.replies.fences import prose_of
from devteam.run.result import RequestKind

# Before the patterns below are tried, the names of files and functions are replaced by these words.
_NAMES = {
    "DOCFILE": re.compile(r"(?<![\w./-])[\w./-]+\.(md|rst|adoc)\b"),
    "CODENAME": re.compile(r"(?<![\w./-])([\w./-]+\.(py|[cm]?[jt]sx?|go|rs|java|rb|c|cpp|php|sh)\b|[\w.]+\(\))"),
}
_CODE = r"(function|helper|method|class|module|variable|constant|import|code|logic|loop|implementation|CODENAME)(e?s)?"
_DOCUMENT = r"(readme|docs|documentation|docstrings?|changelog|tutorial|DOCFILE)"
_DOCS = (
    rf"({_DOCUMENT}|type (hints?|annotations?)|(code|inline) comments?|test coverage"
    r"|comments?(?= (explaining|(to|in|above) CODENAME))|(unit )?tests?(?= (for|of|that|covering)\b))"
)
_FILLER = r"((the|a|an|some|all|more|our|its|this|missing|outdated|stale|broken|short|new|usage|project's) )*+"
_PASSAGE = r"(typos?|spelling|grammar|wording|links?|examples?|sections?|notes?|paragraphs?|sentences?|entry)"
_KEEPING_CLAUSES = (
    r"(refactor|tidy|restructure|reorgani[sz]e|moderni[sz]e|speed up|document)\b",
    r"(docs?|refactor|style|perf)(\(.{0,40}\))?:",
    r"(extract|inline|move|split|merge|simplify|clean up|rename|deduplicate|rewrite|factor out|reformat|optimi[sz]e) "
    rf"((?!from )\S+ ){{0,6}}{_CODE}\b",
    rf"(remove|delete|drop) {_FILLER}(dead|unused|duplicated?|commented.out) ({_CODE}|dependenc)",
    r"(upgrade|bump) (\S+ ){0,4}(dependenc|requirements|to (the )?(version |latest|newest|v?\d))",
    rf"(update|pin) {_FILLER}(dependenc|requirements|lock ?file)",
    r"make .{1,60} (faster|quicker|more readable|easier to read)\W*$",
    r"(add|write|update|fix|correct|improve|expand|rewrite|reword|translate|clarify|create) "
    rf"({_FILLER}{_PASSAGE}\b.{{0,80}}?\b(in|to|of) )?{_FILLER}{_DOCS}\b(?! (command|flag|option|field|endpoint))",
    rf"(explain|describe|mention|note|say|clarify)\b.{{0,120}}\bin {_FILLER}({_DOCUMENT}|comment)\b",
)
_KEEPS = re.compile("|".join(f"(?:{pattern})" for pattern in _KEEPING_CLAUSES), re.IGNORECASE)
_SAYS_UNCHANGED = re.compile(
    r"(?i)\b(without (changing|altering|any change (in|to))|no changes? (in|to)|(do not|don't|must not) change) "
    r"(its |their |the |any )?behaviou?r|\bno behaviou?r(al)? change"
    r"|(?<!other )(?<!existing )\bbehaviou?r (must |should |is to )?"
    r"(not change|(stays?|remains?|is) (the same|unchanged|as it))"
)
_ADDS = re.compile(
    r"(?i)(add|fix|implement|support|allow|accept|reject|refuse|raise|return|print|show|handle|make|let|give|take|"
    r"introduce|create|round|treat|ignore|stop|prevent|enable|disable|validate|log|set|change|expose|offer)\b"
)
_DEMANDS = re.compile(
    r"(?i)\b(so (that )?(\S+ ){1,4}(can|also|now|no longer|returns?|prints?|accepts?|supports?|raises?|handles?)"
    r"|to (also |now )?(support|accept|allow|handle|return|print|raise|take|reject)"
    r"|(should|must) (also |now )?(return|print|raise|accept|reject|support|give|show))\b(?! the same)"
)
_CLAUSE_END = re.compile(r"(?i)[.!?;]\s|\n|,?\s(?:and|but|then|also|plus)\s|,\s")
_OPENING = re.compile(r"(?i)^[\W\d]*+((please|also|then|now|just|and|can you|could you) )*+")
_LONGEST_CLAUSE = 400


def kind_of_request(request: str) -> RequestKind:
    text = prose_of(request).replace("`", "")
    for word, pattern in _NAMES.items():
        text = pattern.sub(word, text)
    clauses = [_OPENING.sub("", " ".join(part.split()))[:_LONGEST_CLAUSE] for part in _CLAUSE_END.split(text)]
    clauses = list(filter(None, clauses))
    others = [clause for clause in clauses if not _KEEPS.match(clause)]
    if any(_ADDS.match(clause) and not _SAYS_UNCHANGED.match(clause) for clause in others):
        return "new-behaviour"
    if _SAYS_UNCHANGED.search(text):
        return "same-behaviour"
    is_kept = bool(clauses) and clauses[0] not in others and not _DEMANDS.search(" ".join(text.split()))
    return "same-behaviour" if is_kept else "new-behaviour"
