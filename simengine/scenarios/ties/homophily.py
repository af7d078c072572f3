"""How much more alike tied people are than any two people. People with unknown values are left out."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from simengine import Attribute, Score
from simengine.scenarios.ties.pairs import encode
from simengine.scenarios.ties.structure import Graph


class Homophily:
    """Holds what depends on the people alone, so that many networks on them are scored quickly."""

    def __init__(self, attributes: Mapping[str, Sequence[Attribute]]) -> None:
        self._shares: dict[str, tuple[np.ndarray, float]] = {}
        self._gaps: dict[str, tuple[np.ndarray, float]] = {}
        for name, values in attributes.items():
            column = encode(values)
            sizes = np.bincount(column.codes[column.codes >= 0])
            known = int(sizes.sum())
            if column.levels < 2:
                continue
            if alike := int((sizes * (sizes - 1)).sum()):
                self._shares[f"homophily_{name}"] = column.codes, alike / (known * (known - 1))
            if column.levels > 2 and not any(isinstance(value, str) for value in values):
                numbers = np.array(values, float)
                gaps = np.sort(numbers)[:known] @ (2 * np.arange(known) - known + 1)
                self._gaps[f"gap_{name}"] = numbers, 2 * gaps / (known * (known - 1))

    def scores(self, graph: Graph, predictor: str) -> Iterator[Score]:
        """Both ratios are 1 by chance. Homophily raises `homophily_*`, and lowers `gap_*`."""
        for metric, (codes, chance) in self._shares.items():
            one, other = codes[graph.low], codes[graph.high]
            known = (one >= 0) & (other >= 0)
            if ties := np.count_nonzero(known):
                yield Score(metric, np.count_nonzero(known & (one == other)) / ties / chance, predictor)
        for metric, (numbers, chance) in self._gaps.items():
            gaps = abs(numbers[graph.low] - numbers[graph.high])
            if len(gaps := gaps[~np.isnan(gaps)]):
                yield Score(metric, float(gaps.mean() / chance), predictor)
