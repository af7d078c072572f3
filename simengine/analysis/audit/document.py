"""An audit as a document. It has no single node in it."""

from collections.abc import Iterator, Sequence
from itertools import combinations, pairwise

from simengine.analysis.audit.findings import MOST_IN_FULL, Row, label, sides
from simengine.document.blocks import Block, Caution, Cell, Document, Facts, Figure, Section, Table
from simengine.document.marks import MOST_ROWS, MOST_SERIES, Value, baseline_mark, curve_mark, series_mark
from simengine.document.panels import Correlations, Dots, Lines, Scatter
from simengine.document.words import capital, estimate, in_words, listed, p_value, sentences
from simengine.text import plural

_MOST_POINTS = 3000
_MOST_HISTOGRAMS = 4
_FEWEST_DRAWN = 5


def audit_document(
    networks: Sequence[Row],
    widening: Sequence[Row],
    settings: Row,
    findings: list[str],
    cautions: list[Caution],
) -> Document:
    group, real = settings["group"], [one for one in networks if one["kind"] == "real"]
    full: Sequence[Row] = next((some for some in (networks, real) if len(some) <= MOST_IN_FULL), [])
    overview = _overview(networks)
    keys = ("group", "nodes", "mean_degree", "own_share", "own_share_by_chance")
    groups = _table(
        "Groups",
        ["network", group, "nodes", "mean degree", "ties in own group", "by chance"],
        [[one["name"], *(its[key] for key in keys)] for one in networks for its in one["groups"]],
    )
    citations = "\n".join(dict.fromkeys(one["citation"] for one in networks if one["citation"]))
    used = [
        (in_words(key), ", ".join(map(str, one)) if isinstance(one, list) else str(one))
        for key, one in settings.items()
        if one is not None
    ]
    method = "Ties are taken as undirected and unweighted. The audit itself calls no language model."
    sections = [
        Section("Networks", [overview, groups]),
        Section("Gaps in centrality", list(_gaps(networks, group, settings["permutations"]))),
        Section("Distributions", list(_distributions(full, group)) if full else []),
        Section("Link prediction", list(_links(full, group))),
        Section("Simulated beside real", list(_widening(widening)) if widening else []),
        Section("Methods", [method, Facts([("citation", citations), *used])]),
    ]
    about = listed((one["name"] for one in full), 4) if full == networks else plural(len(networks), "network")
    filled = [one for one in sections if one.blocks]
    return Document("Network audit", f"Gaps by {group}", about, findings, cautions, [overview], filled)


def _value(row: Row | None, key: str = "difference") -> Value:
    return Value(row[key], row["low"], row["high"]) if row else Value(None)


def _measure(network: Row, name: str) -> str:
    return f"{name} (sampled)" if name == "betweenness" and network["betweenness_sources"] else label(name)


def _table(title: str, header: Sequence[str], rows: Sequence[Sequence[Cell]], note: str = "") -> Table:
    return Table.of_any_length(title, header, rows, note, folded=len(rows) > 20)


def _overview(networks: Sequence[Row]) -> Table:
    rows = [
        [
            *(one[key] for key in ("name", "nodes", "ties", "components", "unspecified")),
            *(one["homophily"]["ratio"], f"{_measure(one, gap['measure'])}, {sides(gap)}"),
            *(gap["cohens_d"], p_value(gap["p_adjusted"])),
        ]
        for one in networks
        for gap in [one["findings"]["largest_gap"]]
    ]
    header = ["network", "nodes", "ties", "components", "no group", "homophily", "largest gap", "d"]
    note = "Homophily is the share of ties within a group, over that share among all pairs. d is Cohen's."
    return _table("Networks", [*header, "adjusted p"], rows, note)


def _gaps(networks: Sequence[Row], group: str, permutations: int) -> Iterator[Block]:
    gaps = {
        measure: [(one, gap) for one in networks for gap in one["measures"][measure]["gaps"]]
        for measure in networks[0]["measures"]
    }
    if len(gaps["degree"]) <= MOST_ROWS:
        caption = f"Each row is one {group} group's mean minus the other's, with its 95% interval over nodes."
        panels = [_gap_dots(measure, some, len(networks) > 1) for measure, some in gaps.items()]
        yield Figure("gaps", f"Gaps by {group}", caption, panels)
    else:
        caption = (
            "Each point is one gap in one network. By chance alone, small ones spread further from zero."
        )
        yield Figure("gaps", "Gaps across networks", caption, [_gap_scatter(*one) for one in gaps.items()])
    rows = [
        [
            *(_measure(one, measure), one["name"], sides(gap), estimate(_value(gap), "+"), gap["cohens_d"]),
            *(p_value(gap["p"]), p_value(gap["p_adjusted"]), estimate(_value(gap["after_degree"]), "+")),
        ]
        for measure, some in gaps.items()
        for one, gap in some
    ]
    note = (
        f"Brackets hold 95% intervals. p comes from {permutations:,} shuffles of the labels, and adjusted p "
        "allows for all of a network's tests. After degree is the gap between nodes of like degree."
    )
    header = ["measure", "network", group, "gap", "d", "p", "adjusted p", "after degree"]
    yield _table("Gaps in the mean", header, rows, note)


def _gap_dots(measure: str, gaps: Sequence[tuple[Row, Row]], several: bool) -> Dots:
    names = [f"{one['name']}: {sides(gap)}" if several else sides(gap) for one, gap in gaps]
    after = {at: _value(gap["after_degree"]) for at, (_, gap) in enumerate(gaps) if gap["after_degree"]}
    series = [
        (series_mark("gap", 0), {at: _value(gap) for at, (_, gap) in enumerate(gaps)}),
        (baseline_mark("gap between nodes of like degree", 0), after),
    ]
    return Dots(capital(label(measure)), names, series, reference=0, x_label="Gap in the mean")


def _gap_scatter(measure: str, gaps: Sequence[tuple[Row, Row]]) -> Scatter:
    series = [
        (mark, points[:_MOST_POINTS])
        for mark in (baseline_mark("simulated", 1), series_mark("real", 0))
        if (
            points := [
                (Value(gap["cohens_d"]), Value(one["nodes"]))
                for one, gap in gaps
                if one["kind"] == mark.label
            ]
        )
    ]
    zero = baseline_mark("no gap", 0)._replace(shape=""), 0
    return Scatter(capital(label(measure)), series, zero, x_label="Cohen's d", y_label="Nodes")


def _distributions(networks: Sequence[Row], group: str) -> Iterator[Block]:
    for number, network in enumerate(networks[:_MOST_HISTOGRAMS], 1):
        enough = [one for one in network["groups"] if one["nodes"] >= _FEWEST_DRAWN] or network["groups"]
        largest = sorted(enough, key=lambda one: -one["nodes"])[:MOST_SERIES]
        panels = []
        for measure, its in network["measures"].items():
            middles = [(low + high) / 2 for low, high in pairwise(its["bin_edges"])]
            series = [
                (
                    curve_mark(f"{group} {one['group']}", place),
                    middles,
                    [Value(100 * count / one["nodes"]) for count in its["groups"][one["group"]]["histogram"]],
                )
                for place, one in enumerate(one for one in network["groups"] if one in largest)
            ]
            panels.append(
                Lines(capital(label(measure)), series, steps=True, y_label="Share of the group (%)")
            )
        cut = "The smallest groups are not drawn." if len(largest) < len(network["groups"]) else None
        caption = sentences("Each measure's histogram within each group.", cut)
        yield Figure(f"distributions-{number}", f"Distributions in {network['name']}", caption, panels)
    if len(networks) > _MOST_HISTOGRAMS:
        yield f"The histograms of {plural(len(networks) - _MOST_HISTOGRAMS, 'more network')} are in --json."
    measures = list(networks[0]["measures"])
    rows = [
        [
            _measure(one, measure),
            one["name"],
            name,
            its["mean"],
            its["sd"],
            *map(its["percentiles"].get, ("25", "50", "75", "95")),
        ]
        for measure in measures
        for one in networks
        for name, its in one["measures"][measure]["groups"].items()
    ]
    yield _table("Measures", ["measure", "network", group, "mean", "sd", "25%", "median", "75%", "95%"], rows)
    matrices = [
        Correlations(
            one["name"],
            list(map(label, measures)),
            [list(row.values()) for row in one["correlations"].values()],
        )
        for one in networks
    ]
    yield Figure("correlations", "How the measures agree", "Spearman's correlation over all nodes.", matrices)
    rows = [[a, b, *(one["correlations"][a][b] for one in networks)] for a, b in combinations(measures, 2)]
    yield Table(
        "Spearman correlations", ["measure", "with", *(one["name"] for one in networks)], rows, folded=True
    )


def _links(networks: Sequence[Row], group: str) -> Iterator[Block]:
    tables = [(one["name"], one["links"]) for one in networks if one["links"]]
    tables += [(f"{one['name']}, {its['condition']}", its) for one in networks for its in one["agent_links"]]
    for number, (name, table) in enumerate(tables, 1):
        shown = [row for row in table["table"] if row["metric"] in ("precision", "recall")]
        if number <= MOST_IN_FULL:
            panels = [
                panel
                for metric in ("precision", "recall")
                for panel in _link_panels(
                    [row for row in shown if (row["metric"], row["k"]) == (metric, table["main_k"])], group
                )
            ]
            caption = f"Over {plural(table['splits'], 'split')}. {table['convention']}"
            yield Figure(f"links-{number}", f"Link prediction by {group} in {name}", caption, panels)
        cells = [
            [
                *(
                    f"{row['metric']}@{row['k']}",
                    label(row["predictor"]),
                    row["all"],
                    row["grouped"],
                    sides(gap),
                ),
                *(row["groups"][gap["group"]], row["groups"].get(gap["versus"]), estimate(_value(gap), "+")),
            ]
            for row in shown
            for gap in row["gaps"]
        ]
        there = "; ".join(
            f"{one['mean_held_out']:.1f} for {group} {one['group']}"
            for one in table["population"]
            if one["nodes"]
        )
        header = [
            "metric",
            "predictor",
            "all nodes",
            "with a group",
            group,
            "first group",
            "second group",
            "gap",
        ]
        note = f"Held-out ties per node: {there}. More of them raise precision whatever the predictor."
        yield _table(f"Link prediction in {name}", header, cells, note)


def _link_panels(rows: Sequence[Row], group: str) -> Iterator[Dots]:
    names, measure = [label(row["predictor"]) for row in rows], f"{rows[0]['metric']}@{rows[0]['k']}"
    means = [
        (series_mark(f"{group} {one}", place), {at: Value(row["groups"][one]) for at, row in enumerate(rows)})
        for place, one in enumerate(rows[0]["groups"])
    ]
    gaps = [
        (
            baseline_mark(f"gap, {sides(gap)}", 4)
            if gap["versus"]
            else series_mark(f"{group} {gap['group']}", place),
            {at: _value(row["gaps"][place]) for at, row in enumerate(rows)},
        )
        for place, gap in enumerate(rows[0]["gaps"])
    ]
    yield Dots(capital(measure), names, means[:MOST_SERIES])
    yield Dots(f"Gap in {measure}", names, gaps[:MOST_SERIES], reference=0)


def _widening(widening: Sequence[Row]) -> Iterator[Block]:
    conditions: dict[str, list[Row]] = {}
    for row in widening:
        conditions.setdefault(row["condition_digest"], []).append(row)
    panels = []
    for rows in list(conditions.values())[:MOST_ROWS]:
        several, shown = len({row["group"] for row in rows}) > 1, rows[:MOST_ROWS]
        names = [
            f"{label(row['measure'])}, {sides(row)}" if several else label(row["measure"]) for row in shown
        ]
        series = [(series_mark("", 0), {at: _value(row, "change") for at, row in enumerate(shown)})]
        panels.append(
            Dots(rows[0]["condition"], names, series, reference=0, x_label="Change in the size of d")
        )
    note = (
        "Change is the simulated |d| minus the real one, whichever group is ahead. Each 95% interval "
        "stands alone."
    )
    cut = (
        "The table has rows that are not drawn."
        if sum(len(one.rows) for one in panels) < len(widening)
        else None
    )
    caption = sentences(note, "Right of zero, the agents' gap is wider.", cut)
    yield Figure("widening", "Simulated gaps beside real ones", caption, panels)
    cells = [
        [
            *(
                row["condition"],
                label(row["measure"]),
                sides(row),
                row["runs"],
                row["real_d"],
                row["simulated_d"],
            ),
            *(estimate(_value(row, "change"), "+"), row["verdict"]),
        ]
        for row in widening
    ]
    header = ["condition", "measure", "groups", "runs", "real d", "simulated d", "change", "gap"]
    yield _table("Simulated beside real", header, cells, note)
