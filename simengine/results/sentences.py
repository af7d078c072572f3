"""The findings in plain sentences, and what must be known before they are quoted.

Every comparison takes its verdict from the study's own paired, corrected tests.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from statistics import fmean

from simengine.document.marks import short
from simengine.document.words import capital, estimate, listed, share, spoken
from simengine.reports.evidence import Evidence
from simengine.results.cautions import SUPERVISED, caveats
from simengine.results.differences import Row, better_direction
from simengine.results.grid import Grid
from simengine.text import plural

_ROLES = {
    # Where agents choose from a shortlist, picking from it blindly is the chance to beat.
    "chance": ("shortlist_random", "random", "chance", "base_rate"),
    "the simple baseline": ("same_attribute", "neighbour_mean", "common_neighbours"),
    "the supervised reference": (*SUPERVISED, "logistic"),
}
_VERDICTS = {
    "better": ("Yes, it does better", "it does better"),
    "worse": ("No, it does worse", "it does worse"),
    "higher": ("Yes, it is higher", "it is higher"),
    "lower": ("Yes, it is lower", "it is lower"),
    "unclear": ("No clear difference", "there is no clear difference"),
    "untested": ("One run cannot tell", "one run cannot tell"),
}
"""As the whole answer, and as a part of one."""
_BRACKETS = " Brackets hold 95% intervals, and verdicts allow for the number of comparisons."
_MOST_REASONS = 3


def sentences(evidence: Evidence) -> list[str]:
    scenarios, lines = evidence.by_scenario(), []
    for name, conditions in scenarios.items():
        own = list(_about(Grid(conditions), evidence.findings["baselines"]))
        lines += [f"In {name}: {own[0]}", *own[1:]] if len(scenarios) > 1 else own
    answers = [one for one in evidence.findings["answers"] if one["within"] is None]
    lines += [
        f"{one['question']} {one['answer']}".replace(f" {one['metric']}", f" {spoken(one['metric'])}")
        for one in answers
        if not one["answer"].startswith("One run")
    ]
    return lines or ["The log holds no runs yet."]


def _about(grid: Grid, baselines: Sequence[Row]) -> Iterator[str]:
    metric = grid.main_metric
    scored = [(row, found) for row in grid.conditions if (found := grid.score(row, "model", metric or ""))]
    if not metric or not scored:
        complete = any(row["runs"].get("complete") for row in grid.conditions)
        yield (
            "There is no overall score for the model."
            if complete
            else "No run is complete, so nothing is scored."
        )
        return
    yield _level(grid, metric, scored)
    conditions = {row["condition_digest"] for row, _ in scored}
    by_baseline: dict[str, list[Row]] = defaultdict(list)
    for row in baselines:
        if row["condition_digest"] in conditions and row["metric"] == metric:
            by_baseline[row["baseline"]].append(row)
    if not by_baseline:
        yield f"No baseline has a score in {spoken(metric)}, so there is nothing to hold this against."
    elif all(row["verdict"] == "untested" for rows in by_baseline.values() for row in rows):
        yield _untested(grid, metric, _rivals(by_baseline, metric))
    else:
        for baseline, called in _rivals(by_baseline, metric).items():
            yield _against(called, by_baseline[baseline])


def _level(grid: Grid, metric: str, scored: Sequence[tuple[Row, Row]]) -> str:
    good = better_direction(metric)
    subject = f"The model's {spoken(metric)}" + f" ({good} is better)" * (good == "lower")
    (low_row, low), *_, (high_row, high) = sorted([*scored, scored[0]], key=lambda pair: pair[1]["mean"])
    intervals = _BRACKETS * any(one["low"] is not None for one in (low, high))
    if len(scored) == 1:
        named = f" ({grid.name(low_row)})" if grid.factors else "*" * bool(low_row["uses_truth"])
        over = f"{plural(low['runs'], 'run')} in {plural(low['worlds'], 'world')}"
        return f"{subject} is {estimate(low)}{named}, over {over}.{intervals}"
    if low["mean"] == high["mean"]:
        return f"{subject} is {estimate(low)} in all {len(scored)} conditions that were scored.{intervals}"
    return (
        f"{subject} ranges over {len(scored):,} conditions from {estimate(low)} ({grid.name(low_row)}) "
        f"to {estimate(high)} ({grid.name(high_row)}).{intervals}"
    )


def _rivals(by_baseline: dict[str, list[Row]], metric: str) -> dict[str, str]:
    """The baselines worth a sentence, and what each is called. The strongest is always among them."""
    rivals = {}
    for role, names in _ROLES.items():
        if name := next((one for one in names if one in by_baseline), None):
            rivals[name] = spoken(name) if spoken(name).startswith(role) else f"{role} ({spoken(name)})"
    if good := better_direction(metric):
        leads = {name: fmean(row["difference"] for row in rows) for name, rows in by_baseline.items()}
        strongest = (min if good == "higher" else max)(leads, key=leads.__getitem__)
        several = len(by_baseline) > 1
        rivals.setdefault(strongest, f"the {'strongest ' * several}baseline ({spoken(strongest)})")
    return rivals or {name: f"the baseline “{spoken(name)}”" for name in list(by_baseline)[:3]}


def _untested(grid: Grid, metric: str, rivals: dict[str, str]) -> str:
    beside = []
    for name, called in rivals.items():
        means = sorted(found["mean"] for row in grid.conditions if (found := grid.score(row, name, metric)))
        ends = dict.fromkeys(str(estimate({"mean": one})) for one in (means[0], means[-1]))
        beside.append(f"{called} has {' to '.join(ends)}")
    return (
        f"Beside it, {listed(beside)}. One run gives no interval, so no difference can be claimed: "
        "add replicates or worlds."
    )


def _against(called: str, rows: Sequence[Row]) -> str:
    verb = "beat" if better_direction(rows[0]["metric"]) else "differ from"
    counts = Counter(row["verdict"] for row in rows)
    if len(counts) == 1:
        answer = _VERDICTS[rows[0]["verdict"]][
            0
        ] + f" in {'any of the' if 'unclear' in counts else 'all'} {len(rows):,} conditions" * (len(rows) > 1)
    else:
        tally = (
            f"{part} in {counts[verdict]:,}" for verdict, (_, part) in _VERDICTS.items() if counts[verdict]
        )
        answer = f"Of {len(rows):,} conditions, {listed(tally)}"
    # An interval stands alone, so it may clear zero where the corrected test does not.
    if alone := sum(row["verdict"] == "unclear" and not row["low"] <= 0 <= row["high"] for row in rows):
        which = (
            "the interval excludes"
            if len(rows) == 1
            else f"{alone:,} of these intervals exclude{'s' * (alone == 1)}"
        )
        answer += f": {which} zero, but not after correcting for {plural(rows[0]['family'], 'comparison')}"
    ordered = sorted(rows, key=lambda row: row["difference"])
    low, high = (estimate(row, "difference", "+") for row in (ordered[0], ordered[-1]))
    size = f"is {low}" if low == high else f"runs from {low} to {high}"
    sentence = (
        f"Did the model {verb} {called}? {answer}. The difference in {spoken(rows[0]['metric'])} {size}."
    )
    if marked := [row for row in rows if row["uses_truth"]]:
        wins = sum(row["verdict"] == "better" for row in marked)
        sentence += f" The truth was used in {plural(len(marked), 'condition')}"
        sentence += f", which account for {wins:,} of the wins." if wins and len(rows) > 1 else "."
    return sentence


def cautions(evidence: Evidence) -> tuple[list[str], list[str]]:
    """In full, and in a word or two each."""
    summary, lines, flags = evidence.summary, caveats(evidence.summary), []
    flags += ["Synthetic data"] * any(row["synthetic"] for row in summary)
    flags += ["Toy model"] * any(row["toy_model"] for row in summary)
    flags += ["Scripted model"] * any(row["model_kind"] == "scripted" for row in summary)
    flags += ["* Used the truth"] * any(row["uses_truth"] for row in summary)
    if evidence.database.running():
        flags.append("Still running")
        lines.append(
            "A study was writing this log. The page shows it as it stood, and the scores may yet change."
        )
    run_results = list(evidence.run_results.values())
    for status in ("incomplete", "failed"):
        if reasons := Counter(one.reason for one in run_results if one.status == status):
            count = reasons.total()
            flags.append(f"{plural(count, 'run')} {status}")
            why = "; ".join(
                f"{short(str(reason), 300)} ({plural(runs, 'run')})"
                for reason, runs in reasons.most_common(_MOST_REASONS)
            )
            lines.append(
                f"{capital(status)}, and left out of the scores: {count:,} of {plural(len(run_results), 'run')}."
                + f" Why: {why}." * (not evidence.public)
            )
    if failed := sum(one.failed_turns for one in run_results):
        turns = sum(one.turns for one in run_results)
        scored = sum(one.failed_turns for one in run_results if one.status == "complete")
        flags.append(plural(failed, "failed turn"))
        lines.append(
            f"{failed:,} of {plural(turns, 'turn')} ({share(failed, turns)}) got no usable reply, even after "
            f"repairs: {scored:,} of them in runs that are scored."
        )
    if fallbacks := {name: count for name, count in evidence.counts.items() if "fallback" in name and count}:
        flags.append(plural(sum(fallbacks.values()), "fallback"))
        kinds = listed(f"{spoken(name)} ({count:,})" for name, count in fallbacks.items())
        lines.append(
            f"A fallback rule stood in for some of the model's answers, and is scored as the model: {kinds}."
        )
    if evidence.untrusted:
        flags.append("Not fully scored")
        lines.append("Some runs have no scores: their scenario is a plug-in, which runs only with --trust.")
    warnings = evidence.findings["warnings"]
    flags += ["Possible leak"] * any(one["kind"] == "leak" for one in warnings)
    return [*lines, *(one["message"] for one in warnings)], flags
