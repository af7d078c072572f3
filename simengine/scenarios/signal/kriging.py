"""Kriging in space and time, with every setting learnt from the readings so far.

A node that has never reported is kriged from those that do: their usual levels with one covariance,
and their departures from those levels with another. Any other node starts from its last reading. A
regression then adds the change since, from the kriged change of the others, its own trend, its pull
to its mean, and its change one period earlier. The regression is trained on the nodes that report,
each predicted as if it had been silent for just as long.
"""

from collections import deque
from itertools import groupby

import numpy as np

from simengine.scenarios.signal.covariance import Mixture, kriging_weights, shapes_of
from simengine.scenarios.signal.network import Array, Network

_MEMORY = 400
"""Steps kept. Two weeks of hours, or a year of days."""
_FORGETTING = 0.98
_LARGEST_TILE = 400
_PRIOR_STEPS = 24
"""How many steps of experience the fitted covariance of changes is worth."""


class NeighbourMean:
    """The mean of the neighbours that report or, with none, the latest mean of all nodes."""

    def __init__(self, network: Network) -> None:
        self._adjacent = (network.weights > 0).astype(float)
        self._overall = 0.0

    def step(self, readings: Array) -> Array:
        seen = ~np.isnan(readings)
        if seen.any():
            self._overall = readings[seen].mean()
        count, total = self._adjacent @ seen, self._adjacent @ np.where(seen, readings, 0)
        return np.where(seen, readings, np.where(count > 0, total / np.maximum(count, 1), self._overall))


class Kriging:
    """Large networks are cut into overlapping tiles, so that time grows in step with the nodes."""

    def __init__(self, network: Network) -> None:
        self._plain = NeighbourMean(network)
        if len(network) <= _LARGEST_TILE:
            self._tiles = [(np.arange(len(network)), np.ones(len(network), bool), _Tile(network))]
        else:
            self._tiles = [(nodes, own, _Tile(network.part(nodes))) for nodes, own in _cut(network)]

    def step(self, readings: Array) -> Array:
        plain = self._plain.step(readings)
        estimates = plain.copy()
        for nodes, own, tile in self._tiles:
            estimates[nodes[own]] = tile.step(readings[nodes], plain[nodes])[own]
        return estimates


class _Regression:
    """Ridge regression that forgets, drawn towards the mean of its first two features."""

    def __init__(self, features: int) -> None:
        self._gram, self._moment = np.zeros((features, features)), np.zeros(features)
        self._prior = np.r_[0.5, 0.5, np.zeros(features - 2)]
        self._rows = 0.0

    def learn(self, features: Array, target: Array) -> None:
        self._gram = _FORGETTING * self._gram + features.T @ features
        self._moment = _FORGETTING * self._moment + features.T @ (target - features @ self._prior)
        self._rows = _FORGETTING * self._rows + len(target)

    def predict(self, features: Array) -> Array:
        sizes = self._gram.diagonal()
        if not sizes.any():
            return features @ self._prior
        # Worth three typical rows when rows are many, and far more while they are fewer than the features.
        strength = (3 + (2 * len(sizes) / self._rows) ** 2) / self._rows
        penalty = np.diag(strength * (sizes + 0.01 * sizes[:2].mean() + 1e-9 * sizes.max()))
        return features @ (self._prior + np.linalg.solve(self._gram + penalty, self._moment))


class _Tile:
    def __init__(self, network: Network) -> None:
        size = len(network)
        self._shapes = shapes_of(network)
        self._level, self._departure, self._change = (Mixture(self._shapes) for _ in range(3))
        self._past = np.zeros((0, size))
        """Readings, with estimates in the gaps. The latest step is last."""
        self._read = np.zeros((0, size), bool)
        self._age = np.full(size, np.inf)
        """Steps since the last reading."""
        self._lag_products, self._lag_counts = np.zeros(_MEMORY), np.zeros(_MEMORY)
        """Products of changes by the lag between them, and how many steps gave one."""
        self._regressions: dict[int, _Regression] = {}
        self._steps = self._next_fit = 0
        self._weights: tuple[bytes, Array, Array] | None = None

    def step(self, readings: Array, plain: Array) -> Array:
        present = ~np.isnan(readings)
        seen = np.flatnonzero(present)
        self._age += 1
        if not len(seen) and not len(self._past):
            return plain
        if 2 <= len(seen) < len(readings):
            estimates = self._estimate(readings[seen], seen, present)
        elif len(self._past):
            estimates = np.where(np.isinf(self._age) & ~present, plain, self._past[-1])
        else:
            estimates = plain
        filled = np.where(present, readings, estimates)
        self._correct_past(filled - estimates, present)
        self._remember(filled, present)
        return filled

    def _estimate(self, values: Array, seen: Array, present: Array) -> Array:
        new = np.isinf(self._age)
        past = np.where(new[seen], values, self._past[-96:, seen])
        recent = np.vstack([past, values])
        level = recent.mean(axis=0)
        if self._steps >= self._next_fit:
            self._fit(recent, level, seen)
        if self._weights is None or self._weights[0] != seen.tobytes():
            spatial = self._level, self._departure
            by_level, by_departure = (kriging_weights(one.covariance, seen) for one in spatial)
            self._weights = seen.tobytes(), by_level, by_departure
        estimates = self._weights[1] @ level + self._weights[2] @ (values - level)
        if (~new & ~present).any() and (~new & present).sum() >= 2:
            return self._from_own_past(values[~new[seen]], seen[~new[seen]], present, estimates)
        return np.where(new, estimates, self._past[-1]) if len(self._past) else estimates

    def _fit(self, recent: Array, level: Array, seen: Array) -> None:
        among = np.ascontiguousarray(self._shapes[:, seen][:, :, seen])
        self._level.fit(level[None], seen, among)
        self._departure.fit(recent - level, seen, among)
        if np.isfinite(np.delete(self._age, seen)).any():
            self._change.fit(np.diff(recent, axis=0), seen, among)
        self._next_fit = self._steps + min(max(self._steps, 1), 64)
        self._weights = None

    def _from_own_past(self, values: Array, seen: Array, present: Array, spatial: Array) -> Array:
        """Estimates from each node's own past. Silences of about one length share a regression."""
        estimates = spatial.copy()
        ages = np.where(np.isinf(self._age), 0, np.minimum(self._age, len(self._past))).astype(int)
        period = self._period()
        for band, group in groupby(np.unique(ages[~present & (ages > 0)]).tolist(), _band):
            lengths = list(group)
            weights = [kriging_weights(one, seen) for one in self._change_covariances(lengths[-1])]
            for age in lengths:
                start, own = self._past[-age], self._own_terms(age, period)
                change = values - start[seen]
                kriged = [one @ np.column_stack([change, own[seen]]) for one in weights]
                features = np.column_stack(
                    [*(one[:, 0] for one in kriged), spatial - start, own, *(one[:, 1:] for one in kriged)]
                )
                regression = self._regressions.setdefault(band, _Regression(features.shape[1]))
                if age == lengths[0] and (fair := self._read[-age, seen]).any():
                    regression.learn(features[seen[fair]], change[fair])
                nodes = ages == age
                estimates[nodes] = start[nodes] + regression.predict(features[nodes])
        return estimates

    def _change_covariances(self, age: int) -> list[Array]:
        """The fitted one, and that blended with how the nodes moved together until `age` steps ago.

        Later steps would flatter it on the nodes that it is trained on, which went on reporting.
        """
        fitted = self._change.covariance
        moves = np.diff(self._past[: len(self._past) - age + 1][-200:], axis=0)
        together = moves.T @ moves
        typical = together.diagonal().mean() / max(len(moves), 1) or 1.0
        spread = np.sqrt((together.diagonal() + 4 * typical) / (len(moves) + 4))
        learnt = together + _PRIOR_STEPS * fitted * np.outer(spread, spread)
        # A node whose starting value was itself an estimate says less about the change.
        stale = 0.3 * ~self._read[-age] / age
        return [one + np.diag(stale * one.diagonal()) for one in (fitted, learnt)]

    def _own_terms(self, age: int, period: int) -> Array:
        """What each node's past, up to `age` steps ago, suggests for its change since."""
        known = self._past[: len(self._past) - age + 1]
        start = known[-1]
        terms = [known[-min(back, len(known))] for back in (2, 3)]
        terms += [known[-span:].mean(axis=0) for span in (8, 96)]
        back = period and period * -(-age // period)
        if back and back < len(known):
            lags = range(back, len(known), period)[:4]
            then = np.mean([self._past[-lag] for lag in lags], axis=0)
            before = np.mean([known[-1 - lag] for lag in lags], axis=0)
            earlier = np.mean([known[max(-2 - lag, -len(known))] for lag in lags], axis=0)
            terms += [then, start + then - before, start + earlier - before]
        else:
            terms += [start] * 3
        return np.column_stack(terms) - start[:, None]

    def _period(self) -> int:
        """The lag at which changes repeat best, past the first at which they disagree. 0 if there is none."""
        covariance = self._lag_products / (self._lag_counts + 2)
        negative = np.flatnonzero(covariance < 0)
        if not len(negative) or covariance[negative[0] :].max() <= 0:
            return 0
        return int(negative[0] + np.argmax(covariance[negative[0] :])) + 1

    def _correct_past(self, error: Array, present: Array) -> None:
        """A node that is back shows how far its estimates had drifted. Only later steps gain from this."""
        back = np.flatnonzero(present & (self._age > 1))
        if len(back) and len(self._past):
            ago = np.arange(len(self._past), 0, -1)[:, None]
            self._past[:, back] += np.maximum(1 - ago / self._age[back], 0) * error[back]

    def _remember(self, filled: Array, present: Array) -> None:
        if len(self._past):
            change = np.where(present & np.isfinite(self._age), filled - self._past[-1], 0)
            products = np.diff(self._past @ change)[::-1]
            self._lag_products[: len(products)] += products
            self._lag_counts[: len(products)] += 1
        self._past = np.vstack([self._past[1 - _MEMORY :], filled])
        self._read = np.vstack([self._read[1 - _MEMORY :], present])
        self._age[present] = 0
        self._steps += 1


def _band(age: int) -> int:
    return (age - 1).bit_length()


def _cut(network: Network) -> list[tuple[Array, Array]]:
    """Each tile's nodes, and which of them it answers for. The rest are a margin around those."""
    starts, ends = network.weights.indptr, network.weights.indices
    free = np.ones(len(network), bool)
    tiles = []
    for seed in range(len(network)):
        if not free[seed]:
            continue
        reached, queue = {seed: None}, deque([seed])
        while queue and len(reached) < _LARGEST_TILE // 2:
            node = queue.popleft()
            fresh = [one for one in ends[starts[node] : starts[node + 1]].tolist() if one not in reached]
            fresh.sort(key=lambda one: not free[one])  # Or each spoke of a hub would need its own tile.
            reached |= dict.fromkeys(fresh)
            queue += fresh
        nodes = np.array(list(reached)[:_LARGEST_TILE])
        own = free[nodes] & (np.arange(len(nodes)) < (0.7 if queue else 1) * len(nodes))
        free[nodes[own]] = False
        tiles.append((nodes, own))
    return tiles
