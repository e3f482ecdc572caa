"""Which functions a request is likeliest to be about, by the words that they share with it."""

import math
import re
from collections import Counter
from collections.abc import Sequence

from devteam.agent.overview import terms_in
from devteam.agent.parts import Part

_STEM = 5  # The letters of a word that count, so that "completion" finds `shell_complete`.
_RARE = 3  # The most parts that have a rare word.
_CODE_WORD = re.compile(r"(\w+)\(|`(\w+)|\.([A-Za-z_]\w+)|\b(\w+_\w+|[a-z]+[A-Z]\w+|[A-Z][a-z]+[A-Z]\w*)\b")
_QUOTED = re.compile(r"""['"`]([^'"`\n]{8,80})['"`]|Error: ([^.\n]{8,80})""")


class Query:
    """`names` are the words that the text writes as code, such as `total()` or `unit_price`."""

    def __init__(self, text: str) -> None:
        self.names = {name for names in _CODE_WORD.findall(text) for name in names if name}
        self._words, self._stems = set(re.findall(r"\w+", text)), _stems_in(text)
        self._quoted = ["".join(texts) for texts in _QUOTED.findall(text)]

    def shares_a_word_with(self, text: str) -> bool:
        return not self._stems.isdisjoint(_stems_in(text))

    def scores(self, parts: Sequence[Part]) -> dict[Part, float]:
        """A word counts for more the fewer parts have it, and most of all in a part's name."""
        shared = [self._stems & _stems_in(f"{part.owner} {part.text}") for part in parts]
        frequency = Counter(stem for stems in shared for stem in stems)
        namesakes = Counter(part.name for part in parts)
        scores = {}
        for part, stems in zip(parts, shared, strict=True):
            rarity = {stem: math.log(1 + len(parts) / frequency[stem]) for stem in stems}
            in_text = math.fsum(rarity.values()) / math.log(20 + len(part.lines))
            in_name = math.fsum(rarity.get(stem, 0) for stem in _stems_in(part.name)) / 2
            is_in_named_class = part.owner in self._words
            named = self._name_score(part.name) / math.sqrt(1 if is_in_named_class else namesakes[part.name])
            # A rare word that names the class, such as a language, says more than many common ones.
            is_in_rare_class = any(frequency[stem] <= _RARE for stem in self._stems & _stems_in(part.owner))
            is_quoted = any(text in part.text for text in self._quoted)
            scores[part] = in_text + in_name + named + 3 * is_in_named_class + 8 * is_in_rare_class + 6 * is_quoted
        return scores

    def _name_score(self, name: str) -> int:
        """A short name that is not written as code is likelier to be a plain word."""
        return 12 if name in self.names else 3 if name in self._words and len(name) > _STEM else 0


def _stems_in(text: str) -> set[str]:
    return {term[:_STEM] for term in terms_in(text)}
