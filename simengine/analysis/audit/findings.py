"""What an audit found, as facts and in words. It reads the networks as they stand in the JSON."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from itertools import combinations
from typing import Any

from simengine.analysis.audit.measures import MEASURES
from simengine.document.words import in_words
from simengine.scenarios.links.report import PREDICTORS
from simengine.scoring.gaps import LEVEL
from simengine.text import plural

Row = dict[str, Any]
MOST_IN_FULL = 8
"""With more networks than this, the words and the terminal give a summary."""
CENTRALITIES = tuple(name for name in MEASURES if name != "clustering")
_NAMES = {"pagerank": "PageRank", "model": "the model"} | {one.name: one.label for one in PREDICTORS}


def label(name: str) -> str:
    return _NAMES.get(name) or in_words(name)


def sides(gap: Row) -> str:
    return f"{gap['group']} minus {gap['versus'] or 'the rest'}"


def by_condition(widening: Sequence[Row]) -> list[list[Row]]:
    conditions = defaultdict(list)
    for row in widening:
        conditions[row["condition_digest"]].append(row)
    return list(conditions.values())


def at_main_k(table: Row, part: str, metric: str) -> list[Row]:
    """The rows that the words and the figures report, from one part of a table of link prediction."""
    return [row for row in table[part] if (row["metric"], row["k"]) == (metric, table["main_k"])]


def network_findings(network: Row) -> Row:
    rho = network["correlations"]
    pairs = [pair for pair in combinations(CENTRALITIES, 2) if rho[pair[0]][pair[1]] is not None]
    alike = max(pairs, key=lambda pair: rho[pair[0]][pair[1]], default=None)
    related = {name: rho[name]["clustering"] for name in CENTRALITIES if rho[name]["clustering"] is not None}
    least = min(related, key=lambda name: abs(related[name]), default=None)
    gaps = [{"measure": name} | gap for name, one in network["measures"].items() for gap in one["gaps"]]
    return {
        "largest_gap": _largest(gaps),
        "most_alike": alike and {"measures": list(alike), "spearman": rho[alike[0]][alike[1]]},
        "least_related_to_clustering": least and {"measure": least, "spearman": related[least]},
    }


def largest_gap(networks: Sequence[Row]) -> Row:
    return _largest([{"network": one["name"]} | one["findings"]["largest_gap"] for one in networks])


def _largest(gaps: Sequence[Row]) -> Row:
    """By effect size, as the measures have different scales. Gaps that pass the test come first."""

    def size(gap: Row) -> tuple[bool, float]:
        # A gap with no d is between groups with no spread, and so larger than any other.
        return gap["p_adjusted"] <= LEVEL, float("inf") if gap["cohens_d"] is None else abs(gap["cohens_d"])

    gap = max(gaps, key=size)
    return gap | {"beyond_chance": gap["p_adjusted"] <= LEVEL}


def sentences(networks: Sequence[Row], widening: Sequence[Row], group: str) -> list[str]:
    lines = []
    if len(networks) > 1:
        top = largest_gap(networks)
        found = sum(one["findings"]["largest_gap"]["beyond_chance"] for one in networks)
        lines.append(
            f"Of the {len(networks)} networks, {top['network']} has the largest gap, in {_gap(top, group)} "
            f"{found} of them {'has' if found == 1 else 'have'} a gap that passes the test; chance alone "
            f"gives that to 1 network in {1 / LEVEL:.0f}."
        )
    if len(networks) > MOST_IN_FULL:
        more = f"For each network in words, audit {MOST_IN_FULL} or fewer: see --world and --run."
        return [*lines, *_tallies(networks), *_about_widening(widening, group), more]
    for network in networks:
        lines += [f"{network['name']}: {line}" for line in _about_network(network, group)]
        for table in network["agent_links"]:
            lines += [f"{network['name']}, {table['condition']}: {line}" for line in _about_agents(table)]
    return [*lines, *_about_widening(widening, group)]


def _tallies(networks: Sequence[Row]) -> Iterator[str]:
    """The commonest answers among many networks."""
    found = [one["findings"] for one in networks]
    alike = [" and ".join(map(label, its["measures"])) for one in found if (its := one["most_alike"])]
    least = [label(its["measure"]) for one in found if (its := one["least_related_to_clustering"])]
    for answers, claim in (alike, "agree most"), (least, "is least related to clustering"):
        for answer, count in Counter(answers).most_common(1):
            yield f"In {count} of {len(answers)} networks, {answer} {claim}."
    pairs = defaultdict(list)
    for network in networks:
        agents = [(one, "model", "adamic_adar") for one in network["agent_links"]]
        for table, first, second in [(network["links"], "adamic_adar", "jaccard"), *agents]:
            if table and (pair := _pair(table, "precision", first, second)):
                pairs[table.get("condition"), table["main_k"], first, second].append(pair)
    for (condition, k, first, second), listed in pairs.items():
        clear = Counter(pair["fairer"] for pair in listed if pair["clear"])
        yield (
            f"In precision@{k}, {condition or label(first)} is clearly fairer than {label(second)} in "
            f"{clear[first]} of {plural(len(listed), 'network')}, and clearly less fair in {clear[second]}."
        )


def _gap(gap: Row, group: str) -> str:
    other = f"{group} {gap['versus']}" if gap["versus"] else "the rest"
    if not gap["difference"]:
        return f"{label(gap['measure'])}, where {group} {gap['group']} and {other} are level."
    size = "" if gap["cohens_d"] is None else f"d = {gap['cohens_d']:.2f}, "
    side = "above" if gap["difference"] > 0 else "below"
    return (
        f"{label(gap['measure'])}: {group} {gap['group']} is {side} "
        f"{other} by {abs(gap['difference']):.3g} ({size}adjusted p = {gap['p_adjusted']:.2g})."
    )


def _about_network(network: Row, group: str) -> Iterator[str]:
    findings = network["findings"]
    gap = findings["largest_gap"]
    if not gap["beyond_chance"]:
        yield f"no gap is beyond what shuffled labels give. The largest is in {_gap(gap, group)}"
    elif (left := gap["after_degree"]) and left["low"] is not None:
        yield (
            f"the largest gap is in {_gap(gap, group)} Between nodes of like degree the gap is "
            f"{left['difference']:.3g} ({left['low']:.3g} to {left['high']:.3g}), "
            f"against {gap['difference']:.3g} overall."
        )
    else:
        yield f"the largest gap is in {_gap(gap, group)}"
    if alike := findings["most_alike"]:
        line = f"{' and '.join(map(label, alike['measures']))} agree most (Spearman {alike['spearman']:.3f})"
        if least := findings["least_related_to_clustering"]:
            line += f"; {label(least['measure'])} is least related to clustering ({least['spearman']:.3f})"
        yield f"{line}."
    if table := network["links"]:
        said = (_fairer(table, metric, "adamic_adar", "jaccard") for metric in ("precision", "recall"))
        yield from filter(None, said)


def _about_agents(table: Row) -> Iterator[str]:
    k, means = table["main_k"], _means(table, "precision", "all")
    if means["model"] is not None:
        yield (
            f"precision@{k} is {means['model']:.3f}, beside {means['adamic_adar']:.3f} for Adamic-Adar. "
            f"Its shortlist gives {means['shortlist_random']:.3f} by chance and "
            f"{means['shortlist_best']:.3f} at best."
        )
    yield from filter(None, (_fairer(table, "precision", "model", one) for one in ("adamic_adar", "jaccard")))


def _pair(table: Row, metric: str, *names: str) -> Row | None:
    pairs = at_main_k(table, "fairness", metric)[0]["pairs"]
    return next((one for one in pairs if {one["fairer"], one["than"]} == set(names)), None)


def _fairer(table: Row, metric: str, *names: str) -> str | None:
    if not (pair := _pair(table, metric, *names)):
        return None
    fairer, other, sizes = pair["fairer"], pair["than"], at_main_k(table, "fairness", metric)[0]["gap_sizes"]
    lead = f"in {metric}@{table['main_k']}, {label(fairer)}"
    if not pair["by"]:
        return f"{lead} and {label(other)} have the same gap ({sizes[fairer]:.3f})."
    # A predictor that finds nothing has no gap, so each gap stands beside the mean that it belongs to.
    means = _means(table, metric, "grouped")
    figures = " against ".join(f"{sizes[one]:.4f} on a mean of {means[one]:.3f}" for one in (fairer, other))
    if pair["clear"]:
        return f"{lead} is fairer than {label(other)}: a gap of {figures}."
    return f"{lead} has a smaller gap than {label(other)} ({figures}), but the difference is within chance."


def _means(table: Row, metric: str, over: str) -> Row:
    return {row["predictor"]: row[over] for row in at_main_k(table, "table", metric)}


def _about_widening(widening: Sequence[Row], group: str) -> Iterator[str]:
    for rows in by_condition(widening):
        several = len({row["group"] for row in rows}) > 1
        parts = []
        for verdict in "wider", "narrower":
            named = [
                f"{label(row['measure'])} ({sides(row) + ': ' if several else ''}d {row['simulated_d']:.2f}, "
                f"real {row['real_d']:.2f})"
                for row in rows
                if row["verdict"] == verdict
            ]
            if named:
                parts.append(f"{verdict} than the real ones in {', '.join(named)}")
        found = "; ".join(parts) or "not clearly wider or narrower than the real ones"
        runs = plural(max(row["runs"] for row in rows), "run")
        yield f"{rows[0]['condition']} ({runs}): the {group} gaps are {found}."
