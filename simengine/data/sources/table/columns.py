"""Which columns agents must not see unless the user says so."""

import re
from collections import Counter
from collections.abc import Sequence
from itertools import pairwise

from simengine.data.formats.ids import Ids
from simengine.engine.world import Attribute, Tie

_NUMBER = r"( ?(id|no|nr|num|number|code|key|name))?"
_HOUSEHOLD = re.compile(rf"(house ?hold|hh|hhld|family|fam|house|dwelling){_NUMBER}|home id")
_IDENTIFIER = re.compile(
    r"(.* )?(id|ids|uuid|guid|key|name|names|surname|e ?mail|phone|telephone|address|timestamp)( \d+)?"
    r"|(id|e ?mail|phone|unnamed) .*|(first|last|full|user|nick|given)name"
    r"|(p|u|user|person|resp|student|node)id"
    rf"|(index|row|serial|record|label|case|respondent|participant|person|student|node){_NUMBER}|no|nr|number|"
)
_NETWORK_WORDS = re.compile(
    r"\b(friends?|bestfriend|nominations?|nominees?|alters?|ties|centrality|betweenness|closeness|pagerank"
    r"|eigenvector|eigencentrality|modularity|clustering|indegree|outdegree)\d*\b"
)
_NETWORK_NUMBERS = re.compile(
    rf"(weighted |in |out )*degree|(community|cluster|component|clique){_NUMBER}|popularity"
)
_FEWEST_TO_JUDGE = 8
"""In a smaller table, a column may match the ids or the ties by chance."""


def _words(column: str) -> str:
    return " ".join(re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", column).lower()))


def is_household(column: str) -> bool:
    return bool(_HOUSEHOLD.fullmatch(_words(column)))


def is_identifier(column: str, values: Sequence[Attribute], ids: Sequence[str]) -> bool:
    """Names, row numbers and codes. They follow the order of the survey, which predicts ties."""
    if _IDENTIFIER.fullmatch(_words(column)) or (len(ids) > 2 and list(map(str, values)) == list(ids)):
        return True
    if len(values) < _FEWEST_TO_JUDGE or len(set(values) - {None}) < len(values):
        return False
    numbers = [one for one in values if isinstance(one, int)]
    if len(numbers) == len(values):
        consecutive = max(numbers) - min(numbers) == len(numbers) - 1
        return _words(column) != "age" and (consecutive or all(a < b for a, b in pairwise(numbers)))
    return all(isinstance(one, str) and re.fullmatch(r"\S*[\d@]\S*", one[:100]) for one in values)


class TrueTies:
    """Finds columns that are named for the network, or that repeat it whatever they are called."""

    def __init__(self, ids: Sequence[str], ties: Sequence[Tie]) -> None:
        self._ids = Ids(ids)
        self._pairs = {*ties, *((target, source) for source, target in ties)}
        self._density = len(self._pairs) / max(len(ids) * (len(ids) - 1), 1)
        sent, received = Counter(source for source, _ in ties), Counter(target for _, target in ties)
        counts = (sent, received, sent + received, Counter(source for source, _ in self._pairs))
        self._degrees = [[count[node] for node in range(len(ids))] for count in counts]

    def given_away_by(self, column: str, values: Sequence[Attribute]) -> bool:
        # A degree that is a word is a diploma.
        words, numeric = _words(column), not any(isinstance(one, str) for one in values)
        if _NETWORK_WORDS.search(words) or (numeric and _NETWORK_NUMBERS.fullmatch(words)):
            return True
        if len(values) < _FEWEST_TO_JUDGE or len(set(values)) < 2:
            return False
        if list(values) in self._degrees:
            return True
        named = [
            (node, self._ids.find(re.split("[;,]", str(value))[0].strip()))
            for node, value in enumerate(values[:2000])
            if value is not None
        ]
        hits = sum(pair in self._pairs for pair in named)
        return hits >= _FEWEST_TO_JUDGE / 2 and hits / len(named) > max(0.8, (1 + self._density) / 2)
