"""An audit as a document. It has no single node in it."""

from collections.abc import Iterator, Sequence
from itertools import combinations, pairwise, product

from simengine.analysis.audit.findings import MOST_IN_FULL, Row, at_main_k, by_condition, label, sides
from simengine.analysis.audit.measures import MEASURES
from simengine.document.blocks import Block, Caution, Cell, Document, Facts, Figure, Section, Table
from simengine.document.marks import MOST_ROWS, MOST_SERIES, Value, baseline_mark, curve_mark, series_mark
from simengine.document.panels import Correlations, Dots, Lines, Scatter
from simengine.document.words import capital, estimate, in_words, listed, p_value
from simengine.text import plural

_MOST_POINTS = 3000
_MOST_HISTOGRAMS = 4
_FEWEST_DRAWN = 5
_LINK_METRICS = ("precision", "recall")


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
    rows = [[one["name"], *(its[key] for key in keys)] for one in networks for its in one["groups"]]
    header = ["network", group, "nodes", "mean degree", "ties in own group", "by chance"]
    citations = "\n".join(dict.fromkeys(one["citation"] for one in networks if one["citation"]))
    used = [
        (in_words(key), ", ".join(map(str, one)) if isinstance(one, list) else str(one))
        for key, one in settings.items()
        if one is not None
    ]
    method = "Ties are taken as undirected and unweighted. The audit itself calls no language model."
    sections = [
        Section("Networks", [overview, _table("Groups", header, rows)]),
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


def _signed(row: Row | None, key: str = "difference") -> Cell:
    return estimate(_value(row, key), "+")


def _measure(network: Row, name: str) -> str:
    return f"{name} (sampled)" if name == "betweenness" and network["betweenness_sources"] else label(name)


def _table(title: str, header: Sequence[str], rows: Sequence[Sequence[Cell]], note: str = "") -> Table:
    return Table.of_any_length(title, header, rows, note, folded=len(rows) > 20)


def _overview(networks: Sequence[Row]) -> Table:
    rows = []
    for one in networks:
        gap = one["findings"]["largest_gap"]
        sizes = [one[key] for key in ("name", "nodes", "ties", "components", "unspecified")]
        largest = f"{_measure(one, gap['measure'])}, {sides(gap)}"
        rows.append([*sizes, one["homophily"]["ratio"], largest, gap["cohens_d"], p_value(gap["p_adjusted"])])
    header = ["network", "nodes", "ties", "components", "no group", "homophily", "largest gap", "d"]
    note = "Homophily is the share of ties within a group, over that share among all pairs. d is Cohen's."
    return _table("Networks", [*header, "adjusted p"], rows, note)


def _gaps(networks: Sequence[Row], group: str, permutations: int) -> Iterator[Block]:
    gaps = {
        measure: [(one, gap) for one in networks for gap in one["measures"][measure]["gaps"]]
        for measure in MEASURES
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
    rows = []
    for measure, some in gaps.items():
        for one, gap in some:
            names = _measure(one, measure), one["name"], sides(gap)
            tests = p_value(gap["p"]), p_value(gap["p_adjusted"])
            rows.append([*names, _signed(gap), gap["cohens_d"], *tests, _signed(gap["after_degree"])])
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
    series = []
    for mark in baseline_mark("simulated", 1), series_mark("real", 0):
        some = [(one, gap) for one, gap in gaps if one["kind"] == mark.label][:_MOST_POINTS]
        if some:
            series.append((mark, [(Value(gap["cohens_d"]), Value(one["nodes"])) for one, gap in some]))
    zero = baseline_mark("no gap", 0)._replace(shape=""), 0
    return Scatter(capital(label(measure)), series, zero, x_label="Cohen's d", y_label="Nodes")


def _distributions(networks: Sequence[Row], group: str) -> Iterator[Block]:
    for number, network in enumerate(networks[:_MOST_HISTOGRAMS], 1):
        yield _histograms(f"distributions-{number}", network, group)
    if len(networks) > _MOST_HISTOGRAMS:
        yield f"The histograms of {plural(len(networks) - _MOST_HISTOGRAMS, 'more network')} are in --json."
    rows = []
    for measure, one in product(MEASURES, networks):
        for name, its in one["measures"][measure]["groups"].items():
            percentiles = [its["percentiles"][at] for at in ("25", "50", "75", "95")]
            rows.append([_measure(one, measure), one["name"], name, its["mean"], its["sd"], *percentiles])
    yield _table("Measures", ["measure", "network", group, "mean", "sd", "25%", "median", "75%", "95%"], rows)
    labels, names = list(map(label, MEASURES)), [one["name"] for one in networks]
    matrices = [
        Correlations(one["name"], labels, [list(row.values()) for row in one["correlations"].values()])
        for one in networks
    ]
    yield Figure("correlations", "How the measures agree", "Spearman's correlation over all nodes.", matrices)
    rows = [[a, b, *(one["correlations"][a][b] for one in networks)] for a, b in combinations(MEASURES, 2)]
    yield Table("Spearman correlations", ["measure", "with", *names], rows, folded=True)


def _histograms(name: str, network: Row, group: str) -> Figure:
    enough = [one for one in network["groups"] if one["nodes"] >= _FEWEST_DRAWN] or network["groups"]
    largest = sorted(enough, key=lambda one: -one["nodes"])[:MOST_SERIES]
    panels = []
    for measure, its in network["measures"].items():
        middles, series = [(low + high) / 2 for low, high in pairwise(its["bin_edges"])], []
        for place, one in enumerate(one for one in enough if one in largest):
            shares = [Value(100 * count / one["nodes"]) for count in its["groups"][one["group"]]["histogram"]]
            series.append((curve_mark(f"{group} {one['group']}", place), middles, shares))
        panels.append(Lines(capital(label(measure)), series, steps=True, y_label="Share of the group (%)"))
    caption = "Each measure's histogram within each group."
    if len(largest) < len(network["groups"]):
        caption += " The smallest groups are not drawn."
    return Figure(name, f"Distributions in {network['name']}", caption, panels)


def _links(networks: Sequence[Row], group: str) -> Iterator[Block]:
    tables = [(one["name"], one["links"]) for one in networks if one["links"]]
    tables += [(f"{one['name']}, {its['condition']}", its) for one in networks for its in one["agent_links"]]
    for number, (name, table) in enumerate(tables, 1):
        if number <= MOST_IN_FULL:
            panels = [one for metric in _LINK_METRICS for one in _link_panels(table, metric, group)]
            caption = f"Over {plural(table['splits'], 'split')}. {table['convention']}"
            yield Figure(f"links-{number}", f"Link prediction by {group} in {name}", caption, panels)
        yield _link_table(name, table, group)


def _link_table(name: str, table: Row, group: str) -> Table:
    rows = []
    for row in (row for row in table["table"] if row["metric"] in _LINK_METRICS):
        lead = f"{row['metric']}@{row['k']}", label(row["predictor"]), row["all"], row["grouped"]
        for gap in row["gaps"]:
            means = row["groups"][gap["group"]], row["groups"].get(gap["versus"])
            rows.append([*lead, sides(gap), *means, _signed(gap)])
    asked = [one for one in table["population"] if one["nodes"]]
    there = "; ".join(f"{one['mean_held_out']:.1f} for {group} {one['group']}" for one in asked)
    header = ["metric", "predictor", "all nodes", "with a group", group, "first group", "second group", "gap"]
    note = f"Held-out ties per node: {there}. More of them raise precision whatever the predictor."
    return _table(f"Link prediction in {name}", header, rows, note)


def _link_panels(table: Row, metric: str, group: str) -> Iterator[Dots]:
    rows, measure = at_main_k(table, "table", metric), f"{metric}@{table['main_k']}"
    names = [label(row["predictor"]) for row in rows]
    means = [
        (series_mark(f"{group} {one}", place), {at: Value(row["groups"][one]) for at, row in enumerate(rows)})
        for place, one in enumerate(rows[0]["groups"])
    ]
    gaps = []
    for place, gap in enumerate(rows[0]["gaps"]):
        own = series_mark(f"{group} {gap['group']}", place)
        mark = baseline_mark(f"gap, {sides(gap)}", 4) if gap["versus"] else own
        gaps.append((mark, {at: _value(row["gaps"][place]) for at, row in enumerate(rows)}))
    yield Dots(capital(measure), names, means[:MOST_SERIES])
    yield Dots(f"Gap in {measure}", names, gaps[:MOST_SERIES], reference=0)


def _widening(widening: Sequence[Row]) -> Iterator[Block]:
    panels, axis = [], "Change in the size of d"
    for rows in by_condition(widening)[:MOST_ROWS]:
        several, shown = len({row["group"] for row in rows}) > 1, rows[:MOST_ROWS]
        names = [label(row["measure"]) + (f", {sides(row)}" if several else "") for row in shown]
        series = [(series_mark("", 0), {at: _value(row, "change") for at, row in enumerate(shown)})]
        panels.append(Dots(rows[0]["condition"], names, series, reference=0, x_label=axis))
    note = (
        "Change is the simulated |d| minus the real one, whichever group is ahead. Each 95% interval "
        "stands alone."
    )
    caption = f"{note} Right of zero, the agents' gap is wider."
    if sum(len(one.rows) for one in panels) < len(widening):
        caption += " The table has rows that are not drawn."
    yield Figure("widening", "Simulated gaps beside real ones", caption, panels)
    cells = []
    for row in widening:
        lead = row["condition"], label(row["measure"]), sides(row), row["runs"]
        cells.append([*lead, row["real_d"], row["simulated_d"], _signed(row, "change"), row["verdict"]])
    header = ["condition", "measure", "groups", "runs", "real d", "simulated d", "change", "gap"]
    yield _table("Simulated beside real", header, cells, note)
