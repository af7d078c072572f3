"""An audit as tables in the terminal."""

import textwrap
from collections import defaultdict
from collections.abc import Sequence
from itertools import combinations
from typing import Any

from simengine.analysis.audit import Audit
from simengine.analysis.audit.findings import MOST_IN_FULL, Row, sides
from simengine.analysis.audit.measures import MEASURES
from simengine.cli.output import print_table, say
from simengine.text import plural

_WIDTH = 110


def print_audit(audit: Audit) -> None:
    networks, group = audit.networks, audit.settings["group"]
    for note in [*audit.notes, *_network_notes(networks)]:
        _paragraph(note)
    _print_overview(networks, group)
    if len(networks) <= MOST_IN_FULL:
        _print_groups(networks, group)
        _print_gaps(networks, group, audit.settings["permutations"])
        _print_correlations(networks)
        _print_links(networks, group)
    else:
        _paragraph(
            f"For each network in full, add --json, or audit {MOST_IN_FULL} or fewer (see --world and --run)."
        )
    if audit.widening:
        _print_widening(audit.widening, group)
    say()
    for sentence in audit.sentences:
        _paragraph(sentence)
    for citation in dict.fromkeys(one["citation"] for one in networks if one["citation"]):
        _paragraph(f"Source: {citation}")


def _paragraph(text: str) -> None:
    say(textwrap.fill(text, _WIDTH, subsequent_indent="  ", break_on_hyphens=False))


def _table(
    title: str, header: Sequence[str], rows: Sequence[list[Any]], legend: str = "", digits: str = ""
) -> None:
    """`digits` formats every float, where three decimals would hide a difference."""
    for column, name in enumerate(header if digits else ()):
        floats = [row for row in rows if isinstance(row[column], float)]
        texts = [f"{row[column]:{digits}}" for row in floats]
        for row, text in zip(floats, texts, strict=True):
            row[column] = text.rjust(max(map(len, [name, *texts])))
    say(f"\n{title}")
    print_table(header, rows)
    if legend:
        _paragraph(legend)


def _network_notes(networks: Sequence[Row]) -> list[str]:
    names = defaultdict(list)
    for network in networks:
        for note in network["notes"]:
            names[note].append(network["name"])
    return [
        note
        if len(some) == len(networks)
        else f"{some[0] if len(some) == 1 else f'{len(some)} networks'}: {note}"
        for note, some in names.items()
    ]


def _interval(row: Row | None, digits: str = ".3g") -> str | None:
    return f"{row['low']:{digits}} to {row['high']:{digits}}" if row and row["low"] is not None else None


def _measure(network: Row, name: str) -> str:
    return name + " (sampled)" * bool(name == "betweenness" and network["betweenness_sources"])


def _print_overview(networks: Sequence[Row], group: str) -> None:
    rows = []
    for one in networks:
        gap = one["findings"]["largest_gap"]
        sizes = [one[key] for key in ("name", "nodes", "ties", "components", "unspecified")]
        largest = f"{_measure(one, gap['measure'])}, {sides(gap)}"
        rows.append([*sizes, one["homophily"]["ratio"], largest, gap["cohens_d"], gap["p_adjusted"]])
    header = ["network", "nodes", "ties", "components", "no group", "homophily", "largest gap", "d", "adj. p"]
    legend = "Homophily is the share of ties within a group, over that share among all pairs."
    _table(f"Networks, by {group}", header, rows, legend)


def _print_groups(networks: Sequence[Row], group: str) -> None:
    keys = ("group", "nodes", "mean_degree", "own_share", "own_share_by_chance")
    rows = [[one["name"], *(its[key] for key in keys)] for one in networks for its in one["groups"]]
    _table("Groups", ["network", group, "nodes", "mean degree", "ties in own group", "by chance"], rows)
    rows = [
        [
            name,
            one["name"],
            label,
            its["mean"],
            its["sd"],
            *map(its["percentiles"].get, ("25", "50", "75", "95")),
        ]
        for measure in MEASURES
        for one in networks
        for name in [_measure(one, measure)]
        for label, its in one["measures"][measure]["groups"].items()
    ]
    _table(
        "Measures",
        ["measure", "network", group, "mean", "sd", "25%", "median", "75%", "95%"],
        rows,
        digits="#.4g",
    )


def _print_gaps(networks: Sequence[Row], group: str, permutations: int) -> None:
    rows = []
    for measure in MEASURES:
        for one in networks:
            for gap in one["measures"][measure]["gaps"]:
                left = gap["after_degree"]
                lead = [_measure(one, measure), one["name"], sides(gap), gap["difference"], _interval(gap)]
                tests = [gap["cohens_d"], gap["p"], gap["p_adjusted"]]
                rows.append([*lead, *tests, left and left["difference"], _interval(left)])
    header = ["measure", "network", group, "gap", "95%", "d", "p", "adj. p", "after degree", "95%"]
    legend = (
        f"d is Cohen's. p comes from {permutations:,} shuffles of the labels; adj. p allows for all of a "
        "network's tests. After degree is the gap between nodes of like degree."
    )
    _table("Gaps in the mean", header, rows, legend, ".3g")


def _print_correlations(networks: Sequence[Row]) -> None:
    rows = [
        [first, second, *(one["correlations"][first][second] for one in networks)]
        for first, second in combinations(MEASURES, 2)
    ]
    _table("Spearman correlations", ["measure", "with", *(one["name"] for one in networks)], rows)


def _print_links(networks: Sequence[Row], group: str) -> None:
    tables = [(one["name"], one["links"]) for one in networks if one["links"]]
    tables += [(f"{one['name']}, {its['condition']}", its) for one in networks for its in one["agent_links"]]
    for name, table in tables:
        shown = [row for row in table["table"] if row["metric"] in ("precision", "recall")]
        labels, gaps = list(shown[0]["groups"]), shown[0]["gaps"]
        header = ["metric", "predictor", "all", "with a group"]
        rows = [
            [f"{row['metric']}@{row['k']}", row["predictor"], row["all"], row["grouped"]] for row in shown
        ]
        if len(labels) == 2:
            header += [*(f"{group} {label}" for label in labels), "gap", "95%"]
            for line, row in zip(rows, shown, strict=True):
                line += [
                    *row["groups"].values(),
                    row["gaps"][0]["difference"],
                    _interval(row["gaps"][0], ".4f"),
                ]
        else:
            header += [group, "mean", "gap to rest", "95%"]
            rows = [
                [*line, gap["group"], row["groups"][gap["group"]], gap["difference"], _interval(gap, ".4f")]
                for line, row in zip(rows, shown, strict=True)
                if row["k"] == table["main_k"]
                for gap in row["gaps"]
            ]
        there = "; ".join(
            f"{group} {one['group']}: {plural(one['nodes'], 'node')}, {one['mean_held_out']:.1f} each, "
            f"{one['share_with_none']:.0%} with none"
            for one in table["population"]
            if one["nodes"] and (len(labels) == 2 or any(gap["group"] == one["group"] for gap in gaps))
        )
        _table(
            f"Link prediction: {name}, {plural(table['splits'], 'split')}",
            header,
            rows,
            f"Held-out ties: {there}.",
            ".4f",
        )
    if tables:
        _paragraph(tables[0][1]["convention"])


def _print_widening(widening: Sequence[Row], group: str) -> None:
    keys = ("runs", "real_d", "simulated_d", "change")
    rows = [
        [
            one["condition"],
            one["measure"],
            sides(one),
            *map(one.get, keys),
            _interval(one, ".2f"),
            one["verdict"],
        ]
        for one in widening
    ]
    header = ["condition", "measure", group, "runs", "real d", "simulated d", "change", "95%", "gap"]
    legend = "Change is in the size of d, whichever group is ahead. Each interval stands alone."
    _table("Simulated beside real", header, rows, legend)
