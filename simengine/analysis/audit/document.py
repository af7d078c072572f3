"""The page of an audit. It reads the audit's JSON, which has no single node in it."""

from collections.abc import Iterator, Sequence
from itertools import pairwise

from simengine.analysis.audit.findings import MOST_IN_FULL, Row
from simengine.document.blocks import Block, Facts, Page, Section, Table
from simengine.document.figures import Figure
from simengine.document.marks import baseline_mark, curve_mark, series_mark
from simengine.document.panels import Correlations, Dots, Lines, Scatter, Value
from simengine.document.words import capital, estimate, listed, p_value, spoken
from simengine.results.grid import MOST_ROWS, MOST_SERIES
from simengine.text import plural

_MOST_TABLE_ROWS = 3000
_MOST_HISTOGRAMS = 4
_FEWEST_DRAWN = 5


def audit_page(audit: Row) -> Page:
    networks, group = audit["networks"], audit["settings"]["group"]
    real = [one for one in networks if one["kind"] == "real"]
    full: list[Row] = next((some for some in (networks, real) if len(some) <= MOST_IN_FULL), [])
    sections = [
        Section("Networks", list(_overview(networks, group))),
        Section("Gaps in centrality", list(_gaps(networks, group, audit["settings"]["permutations"]))),
        Section("Distributions", list(_distributions(full, group))),
        Section("Link prediction", list(_links(full, group))),
        Section("Simulated beside real", list(_widening(audit["widening"]))),
        Section("Methods", list(_methods(audit))),
    ]
    agents = [one for network in networks for one in (network, *network["agent_links"]) if "model" in one]
    flags = ["Synthetic data"] * any(one["synthetic"] for one in networks)
    flags += ["Toy model"] * any(one["toy_model"] for one in agents)
    flags += ["Scripted model"] * any(one["model_kind"] == "scripted" for one in agents)
    flags += ["Used the truth"] * any(one["uses_truth"] for one in agents)
    notes: dict[str, list[str]] = {}
    for network in networks:
        for note in network["notes"]:
            notes.setdefault(note, []).append(network["name"])
    return Page(
        "Network audit",
        f"Gaps by {group}",
        listed((one["name"] for one in networks), 4)
        if full == networks
        else plural(len(networks), "network"),
        audit["sentences"],
        [
            *audit["notes"],
            *(
                note
                if len(names) == len(networks)
                else f"{names[0] if len(names) == 1 else plural(len(names), 'network')}: {note}"
                for note, names in notes.items()
            ),
        ],
        [section for section in sections if section.blocks],
        flags,
    )


def sides(gap: Row) -> str:
    return f"{gap['group']} minus {gap['versus'] or 'the rest'}"


def _overview(networks: Sequence[Row], group: str) -> Iterator[Block]:
    rows = [
        [
            *(one[key] for key in ("name", "nodes", "ties", "components", "unspecified")),
            one["homophily"]["ratio"],
            f"{spoken(gap['measure'])}, {sides(gap)}",
            gap["cohens_d"],
            p_value(gap["p_adjusted"]),
        ]
        for one in networks
        for gap in [one["findings"]["largest_gap"]]
    ]
    header = [
        "network",
        "nodes",
        "ties",
        "components",
        "no group",
        "homophily",
        "largest gap",
        "d",
        "adjusted p",
    ]
    note = "Homophily is the share of ties within a group, over that share among all pairs. d is Cohen's."
    yield _table("Networks", header, rows, note)
    keys = ("group", "nodes", "mean_degree", "own_share", "own_share_by_chance")
    rows = [[one["name"], *(its[key] for key in keys)] for one in networks for its in one["groups"]]
    yield _table("Groups", ["network", group, "nodes", "mean degree", "ties in own group", "by chance"], rows)


def _gaps(networks: Sequence[Row], group: str, permutations: int) -> Iterator[Block]:
    measures = list(networks[0]["measures"])
    places = [(one, at) for one in networks for at in range(len(one["measures"][measures[0]]["gaps"]))]
    if len(places) <= MOST_ROWS:
        yield _gap_figure(places, measures, group)
    else:
        yield _many_gaps(networks, measures)
    rows = [
        [
            spoken(measure),
            one["name"],
            sides(gap),
            estimate(gap, "difference", "+"),
            gap["cohens_d"],
            p_value(gap["p"]),
            p_value(gap["p_adjusted"]),
            estimate(gap["after_degree"], "difference", "+"),
        ]
        for measure in measures
        for one in networks
        for gap in one["measures"][measure]["gaps"]
    ]
    note = (
        f"Brackets hold 95% intervals. p comes from {permutations:,} shuffles of the labels, "
        "and adjusted p allows "
        "for all of a network's tests. After degree is the gap between nodes of like degree."
    )
    yield _table(
        "Gaps in the mean",
        ["measure", "network", group, "gap", "d", "p", "adjusted p", "after degree"],
        rows,
        note,
    )


def _gap_figure(places: Sequence[tuple[Row, int]], measures: Sequence[str], group: str) -> Figure:
    several, panels = len({one["name"] for one, _ in places}) > 1, []
    for measure in measures:
        gaps = [one["measures"][measure]["gaps"][at] for one, at in places]
        labels = [
            f"{one['name']}: " * several + sides(gap) for (one, _), gap in zip(places, gaps, strict=True)
        ]
        after = {
            at: Value.of(gap["after_degree"], "difference")
            for at, gap in enumerate(gaps)
            if gap["after_degree"]
        }
        series = [(series_mark("gap", 0), {at: Value.of(gap, "difference") for at, gap in enumerate(gaps)})]
        series.append((baseline_mark("gap between nodes of like degree", 0), after))
        panels.append(Dots(capital(spoken(measure)), labels, series, reference=0, x_label="Gap in the mean"))
    caption = f"Each row is one {group} group's mean minus the other's, with its 95% interval over nodes."
    return Figure("gaps", f"Gaps by {group}", caption, panels)


def _many_gaps(networks: Sequence[Row], measures: Sequence[str]) -> Figure:
    panels = []
    for measure in measures:
        kinds: dict[str, list[tuple[Value, Value]]] = {"real": [], "simulated": []}
        for one in networks[:_MOST_TABLE_ROWS]:
            kinds[one["kind"]] += [
                (Value(gap["cohens_d"]), Value(one["nodes"])) for gap in one["measures"][measure]["gaps"]
            ]
        marks = {"real": series_mark("real", 0), "simulated": baseline_mark("simulated", 1)}
        series = [(marks[kind], points) for kind, points in reversed(kinds.items()) if points]
        zero = baseline_mark("no gap", 0)._replace(shape=""), 0
        panels.append(Scatter(capital(spoken(measure)), series, zero, x_label="Cohen's d", y_label="Nodes"))
    caption = (
        "Each point is one gap in one network. By chance alone, small networks spread further from zero."
    )
    return Figure("gaps", "Gaps across networks", caption, panels)


def _distributions(networks: Sequence[Row], group: str) -> Iterator[Block]:
    for number, network in enumerate(networks[:_MOST_HISTOGRAMS], 1):
        enough = [one for one in network["groups"] if one["nodes"] >= _FEWEST_DRAWN] or network["groups"]
        largest = sorted(enough, key=lambda one: -one["nodes"])[:MOST_SERIES]
        shown = [one for one in network["groups"] if one in largest]
        panels = []
        for measure, its in network["measures"].items():
            middles = [(low + high) / 2 for low, high in pairwise(its["bin_edges"])]
            series = [
                (
                    curve_mark(f"{group} {one['group']}", place),
                    middles,
                    [Value(100 * count / one["nodes"]) for count in its["groups"][one["group"]]["histogram"]],
                )
                for place, one in enumerate(shown)
            ]
            panels.append(
                Lines(capital(spoken(measure)), series, steps=True, y_label="Share of the group (%)")
            )
        caption = "Each measure's histogram within each group." + " The smallest groups are not drawn." * (
            len(shown) < len(network["groups"])
        )
        yield Figure(f"distributions-{number}", f"Distributions in {network['name']}", caption, panels)
    matrices = [
        Correlations(
            one["name"],
            list(map(spoken, one["correlations"])),
            [list(row.values()) for row in one["correlations"].values()],
        )
        for one in networks
    ]
    if len(networks) > _MOST_HISTOGRAMS:
        yield f"The histograms of {plural(len(networks) - _MOST_HISTOGRAMS, 'more network')} are in --json."
    if matrices:
        yield Figure(
            "correlations", "How the measures agree", "Spearman's correlation over all nodes.", matrices
        )


def _links(networks: Sequence[Row], group: str) -> Iterator[Block]:
    tables = [(one["name"], one["links"]) for one in networks if one["links"]]
    tables += [(f"{one['name']}, {its['condition']}", its) for one in networks for its in one["agent_links"]]
    for number, (name, table) in enumerate(tables[:MOST_IN_FULL], 1):
        shown = [row for row in table["table"] if row["metric"] in ("precision", "recall")]
        labels, panels = list(shown[0]["groups"])[:MOST_SERIES], []
        for metric in ("precision", "recall"):
            rows = [row for row in shown if (row["metric"], row["k"]) == (metric, table["main_k"])]
            names, measure = [spoken(row["predictor"]) for row in rows], f"{metric}@{table['main_k']}"
            means = [
                (
                    series_mark(f"{group} {one}", place),
                    {at: Value(row["groups"][one]) for at, row in enumerate(rows)},
                )
                for place, one in enumerate(labels)
            ]
            gaps = [
                (
                    baseline_mark(f"gap, {sides(gap)}", 4)
                    if gap["versus"]
                    else series_mark(f"{group} {gap['group']}", place),
                    {at: Value.of(row["gaps"][place], "difference") for at, row in enumerate(rows)},
                )
                for place, gap in enumerate(rows[0]["gaps"][:MOST_SERIES])
            ]
            panels += [
                Dots(capital(measure), names, means),
                Dots(f"Gap in {measure}", names, gaps, reference=0),
            ]
        caption = f"Over {plural(table['splits'], 'split')}. {table['convention']}"
        yield Figure(f"links-{number}", f"Link prediction by {group} in {name}", caption, panels)
        cells = [
            [
                f"{row['metric']}@{row['k']}",
                spoken(row["predictor"]),
                row["all"],
                sides(gap),
                row["groups"][gap["group"]],
                row["groups"].get(gap["versus"]),
                estimate(gap, "difference", "+"),
            ]
            for row in shown
            for gap in row["gaps"]
        ]
        there = "; ".join(
            f"{one['mean_held_out']:.1f} for {group} {one['group']}"
            for one in table["population"]
            if one["nodes"]
        )
        header = ["metric", "predictor", "all nodes", group, "first group", "second group", "gap"]
        yield _table(
            f"Link prediction in {name}",
            header,
            cells,
            f"Held-out ties per node: {there}. More of them raise precision whatever the predictor.",
        )


def _widening(widening: Sequence[Row]) -> Iterator[Block]:
    conditions: dict[str, list[Row]] = {}
    for row in widening:
        conditions.setdefault(row["condition_digest"], []).append(row)
    panels = []
    for rows in conditions.values():
        several = len({row["group"] for row in rows}) > 1
        labels = [spoken(row["measure"]) + f", {sides(row)}" * several for row in rows[:MOST_ROWS]]
        values = {at: Value.of(row, "change") for at, row in enumerate(rows[:MOST_ROWS])}
        panels.append(
            Dots(
                rows[0]["condition"],
                labels,
                [(series_mark("", 0), values)],
                reference=0,
                x_label="Change in the size of d",
            )
        )
    if not panels:
        return
    note = (
        "Change is the simulated |d| minus the real one, whichever group is ahead. "
        "Each 95% interval stands alone."
    )
    caption = f"{note} Right of zero, the agents' gap is wider."
    cut = len(panels) > MOST_ROWS or any(len(rows) > MOST_ROWS for rows in conditions.values())
    caption += " The table has rows that are not drawn." * cut
    yield Figure("widening", "Simulated gaps beside real ones", caption, panels[:MOST_ROWS])
    cells = [
        [
            row["condition"],
            spoken(row["measure"]),
            sides(row),
            row["runs"],
            row["real_d"],
            row["simulated_d"],
            estimate(row, "change", "+"),
            row["verdict"],
        ]
        for row in widening
    ]
    yield _table(
        "Simulated beside real",
        ["condition", "measure", "groups", "runs", "real d", "simulated d", "change", "gap"],
        cells,
        note,
    )


def _methods(audit: Row) -> Iterator[Block]:
    yield "Ties are taken as undirected and unweighted. The audit itself calls no language model."
    citations = dict.fromkeys(one["citation"] for one in audit["networks"] if one["citation"])
    settings = [
        (spoken(key), ", ".join(map(str, value)) if isinstance(value, list | tuple) else str(value))
        for key, value in audit["settings"].items()
        if value is not None
    ]
    yield Facts([("citation", "\n".join(citations)), *settings])


def _table(title: str, header: Sequence[str], rows: Sequence[Sequence[object]], note: str = "") -> Table:
    more = len(rows) - _MOST_TABLE_ROWS
    note += f" {more:,} more rows are left out: --json has them." * (more > 0)
    return Table(title, header, rows[:_MOST_TABLE_ROWS], note, folded=len(rows) > 20)
