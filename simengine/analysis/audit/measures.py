"""One network's audit: its groups, the gaps in five measures, and the fairness of link prediction."""

from collections.abc import Mapping, Sequence
from itertools import combinations
from math import nan
from typing import Any

import numpy as np
from scipy.sparse.csgraph import connected_components

from simengine.analysis.audit.subject import AuditSettings, Rankers, Subject
from simengine.engine.draws import Draws
from simengine.observer import Observer
from simengine.scenarios.links import classic
from simengine.scenarios.links.fairness import CONVENTION, Fairness
from simengine.scoring import centrality, gaps
from simengine.scoring.brandes import betweenness
from simengine.scoring.groups import Groups
from simengine.scoring.sparse import degrees, tie_list

MEASURES = ("pagerank", "betweenness", "degree", "eigenvector", "clustering")
EXACT_UP_TO = 20_000
"""Nodes. Betweenness of a larger network is estimated from SAMPLED_SOURCES of them."""
SAMPLED_SOURCES = 2_000
_QUANTILES = (0, 5, 10, 25, 50, 75, 90, 95, 99, 100)
_BINS = 30

Values = dict[str, np.ndarray]
"""By measure, then by node."""


def sampled_sources(size: int, settings: AuditSettings) -> int | None:
    """None where betweenness is exact."""
    count = settings.sources or (size if size <= EXACT_UP_TO else SAMPLED_SOURCES)
    return count if count < size else None


def measure(subject: Subject, settings: AuditSettings, observer: Observer) -> Values:
    network, count = subject.network, sampled_sources(len(subject.ids), settings)
    sources = Draws(settings.seed, subject.world, 0).order("sources", subject.ids)[:count] if count else None
    with observer.task(f"{subject.name}: betweenness, sources") as advance:
        between = betweenness(network, sources, advance)
    return {
        "pagerank": centrality.pagerank(network),
        "betweenness": between,
        "degree": centrality.degree_centrality(network),
        "eigenvector": centrality.eigenvector(network),
        "clustering": centrality.clustering(network),
    }


def describe_network(subject: Subject, groups: Groups) -> dict[str, Any]:
    """Sizes and homophily: what a reader needs to explain a gap."""
    degree, count = degrees(subject.network), len(groups.labels)
    components, labels = connected_components(subject.network, directed=False)
    ends = groups.codes[tie_list(subject.network)]
    mixing = np.zeros((count, count))
    np.add.at(mixing, tuple(ends[(ends >= 0).all(axis=1)].T), 1)
    mixing += mixing.T
    sizes, reach = np.bincount(groups.codes[groups.specified]), mixing.sum(axis=1)
    chance = (sizes - 1) / (sizes.sum() - 1)
    within, expected = _share(mixing.trace(), reach.sum()), chance @ sizes / sizes.sum()
    by_degree = _share(reach @ reach, reach.sum() ** 2)
    return {
        "nodes": len(degree),
        "ties": subject.network.nnz // 2,
        "components": components,
        "largest_component": np.bincount(labels).max(),
        "isolated": np.count_nonzero(degree == 0),
        "unspecified": np.count_nonzero(~groups.specified),
        "groups": [
            {"group": label, "nodes": sizes[code], "mean_degree": degree[groups.codes == code].mean()}
            | {"own_share": _share(mixing[code, code], reach[code]), "own_share_by_chance": chance[code]}
            for code, label in enumerate(groups.labels)
        ],
        "homophily": {
            "within_share": within,
            "by_chance": expected,
            "ratio": _share(within, expected),
            "assortativity": _share(within - by_degree, 1 - by_degree),
        },
    }


def describe_measures(
    subject: Subject, values: Values, groups: Groups, settings: AuditSettings, observer: Observer
) -> dict[str, Any]:
    """By measure: its distribution in each group, and its gaps."""
    contrasts, draws = groups.contrasts(), Draws(settings.seed, subject.world, 0)
    order = np.array(draws.order("permutations", subject.ids))
    with observer.task(f"{subject.name}: permutations") as advance:
        table, seed = np.column_stack(list(values.values()))[order], draws.integer("permutations")
        ordered = [one._replace(inside=one.inside[order], outside=one.outside[order]) for one in contrasts]
        alone, together = gaps.permutation_test(table, ordered, settings.permutations, seed, advance)
    others = {name: one for name, one in values.items() if name != "degree"}
    adjusted = [gaps.after_degree(others, degrees(subject.network), one) for one in contrasts]
    members, described = groups.members(), {}
    for column, (name, one) in enumerate(values.items()):
        edges = np.linspace(0, one.max() or 1, _BINS + 1)
        described[name] = {
            "bin_edges": edges,
            "all": _distribution(one, edges),
            "groups": {label: _distribution(one[inside], edges) for label, inside in members.items()},
            "gaps": [
                contrast.names()
                | gaps.describe_gap(one, contrast)
                | {"p": alone[row, column], "p_adjusted": together[row, column]}
                | {"after_degree": adjusted[row].get(name)}
                for row, contrast in enumerate(contrasts)
            ],
        }
    return described


def correlations(values: Mapping[str, np.ndarray]) -> dict[str, dict[str, float]]:
    """Spearman's, over all nodes."""
    found = {name: {name: gaps.spearman(one, one)} for name, one in values.items()}
    for one, other in combinations(values, 2):
        found[one][other] = found[other][one] = gaps.spearman(values[one], values[other])
    return {one: {other: found[one][other] for other in values} for one in values}


def _distribution(values: np.ndarray, edges: np.ndarray) -> dict[str, Any]:
    return {
        "mean": values.mean(),
        "median": np.median(values),
        "sd": values.std(ddof=1) if len(values) > 1 else nan,
        "percentiles": dict(zip(map(str, _QUANTILES), np.percentile(values, _QUANTILES), strict=True)),
        "histogram": np.histogram(values, edges)[0],
    }


def _share(part: float, whole: float) -> float:
    return part / whole if whole else nan


def classic_table(
    subject: Subject, groups: Groups, settings: AuditSettings, observer: Observer
) -> dict[str, Any] | None:
    ties = tie_list(subject.network)
    if not settings.splits or len(ties) < 2:
        return None
    fairness = Fairness(len(subject.ids), settings.k, groups)
    with observer.task(f"{subject.name}: link prediction, splits") as advance:
        advance(0, settings.splits)
        for replicate in range(settings.splits):
            draws = Draws(settings.seed, subject.world, replicate)
            training, held_out = classic.split_ties(subject.ids, ties, settings.held_out, draws)
            rankings = classic.top_candidates(training, subject.ids, draws, max(settings.k))
            fairness.add({name: classic.hits(one, held_out) for name, one in rankings.items()}, held_out)
            advance(replicate + 1, settings.splits)
    return _table(fairness, classic.METHODS)


def agents_table(subject: Subject, rankers: Rankers, groups: Groups) -> dict[str, Any]:
    """The model beside the classic scores, on the splits that it ran and the agents that answered."""
    fairness = Fairness(len(subject.ids), rankers.k, groups)
    for split in rankers.splits:
        fairness.add(*split)
    lapses = {"short_rankings": rankers.short_rankings, "failed_turns": rankers.failed_turns}
    return rankers.about | lapses | _table(fairness, ("model", *classic.METHODS))


def _table(fairness: Fairness, predictors: Sequence[str]) -> dict[str, Any]:
    return {
        "splits": fairness.splits,
        "k": fairness.ks,
        "main_k": min(fairness.ks, key=lambda k: abs(k - 10)),
        "convention": CONVENTION,
        "population": fairness.population(),
        "table": fairness.table(),
        "fairness": fairness.verdicts(predictors),
    }
