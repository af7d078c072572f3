"""What a reader must know before quoting a score. The rules go by names, so they serve any scenario."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from simengine.results.differences import NOT_BASELINES, Row, better_direction
from simengine.results.summary import label
from simengine.scenarios.ties.position import DISTORTING_SHARE

SUPERVISED = ("boosted_trees", "supervised")
"""The names of a supervised reference."""
WIDE_RATIO, WIDE_GAP = 1.25, 0.05
_ENOUGH_RUNS = 5
_MOST_NAMED = 3
_UNEVEN = 1.25

_MESSAGES = {
    "leak": "The model beats the supervised reference by a wide margin ({}). Attributes alone hardly allow "
    "that: look for a leak, such as ids or row order in the prompts (`simengine show`), or data that the "
    "model has memorised.",
    "position": "Position bias distorts the structure: place in the roster explains much of who is chosen "
    '({}), which makes false hubs. Check the result with params.roster = "per_agent".',
    "position_noise": "The model favours the first five lines ({}). Each agent has its own roster, so this "
    "makes no false hubs, but it adds random ties.",
    "failed_runs": "Runs that did not complete are left out ({}). If they differ from the rest, the means "
    "are biased. Differences use only the runs that both sides completed.",
    "edited": "A condition was edited between its runs ({}). Its editions are not pooled. Run the study "
    "again on all worlds to bring them to one.",
}


def caveats(summary: Sequence[Mapping[str, Any]]) -> list[str]:
    """What the scores are not: of real people, of a language model, or free of the truth."""
    lines = [
        "Synthetic data: these scores say nothing about real people." for one in summary if one["synthetic"]
    ]
    for one in summary:
        if one["toy_model"]:
            lines.append(f"{one['model']} is a tiny model: it shows the machinery, and predicts nothing.")
        if one["model_kind"] == "scripted":
            lines.append(f"{one['model']} is Python code, not a language model that simengine called.")
        if one["uses_truth"]:
            lines.append(f"* marks conditions that used the truth: {one['uses_truth']}.")
    return list(dict.fromkeys(lines))


def cautions(summary: Sequence[Row], baselines: Sequence[Row]) -> list[Row]:
    """One row for each kind: its `message`, and the digests of the `conditions` that it concerns."""
    against = {row["condition_digest"]: row for row in baselines if row["baseline"] in SUPERVISED}
    found: dict[str, dict[str, str]] = defaultdict(dict)
    for condition in summary:
        name = condition["condition_digest"]
        for kind, detail in (*_leak(condition, against.get(name)), *_position(condition), *_runs(condition)):
            found[kind][name] = ": ".join(filter(None, [label(condition["factors"]), detail]))
    rows = []
    for kind, details in found.items():
        named = list(details.values())[:_MOST_NAMED]
        named += [f"and {len(details) - len(named)} more"] * (len(details) > len(named))
        message = _MESSAGES[kind].format("; ".join(named))
        rows.append({"kind": kind, "message": message, "conditions": list(details)})
    return [*_uneven_chance(summary), *rows]


def _uneven_chance(summary: Sequence[Row]) -> Iterator[Row]:
    """Naming more people raises F1 even at random, so one policy can beat another with no skill at all."""
    chance = {
        condition["condition_digest"]: one["mean"]
        for condition in summary
        for one in condition["scores"]
        if (one["predictor"], one["metric"], one["subset"]) == ("random", "f1", "all")
    }
    if chance and (high := max(chance.values())) > _UNEVEN * (low := min(chance.values())):
        message = (
            f"Chance alone scores an F1 of {low:.3f} to {high:.3f} across these conditions, as it rises "
            "with the number of ties made. Compare conditions by their margin over chance too."
        )
        yield {"kind": "uneven_chance", "message": message, "conditions": list(chance)}


def _leak(condition: Row, difference: Row | None) -> Iterator[tuple[str, str]]:
    metric = condition["main_metric"]
    if difference is None or better_direction(metric) != "higher":
        return
    means = {
        one["predictor"]: one["mean"]
        for one in condition["scores"]
        if (one["metric"], one["subset"]) == (metric, "all")
    }
    own = means.pop("model")
    # On little data the trees may fit badly. Beating them means nothing unless the simpler ones lose too.
    best = max(mean for name, mean in means.items() if name not in NOT_BASELINES)
    noise = difference["runs"] >= _ENOUGH_RUNS and difference["worlds"] != 2 and difference["low"] <= 0
    if own >= max(WIDE_RATIO * best, best + WIDE_GAP) and not noise:
        yield "leak", f"{metric} {own:.3f} against {means[difference['baseline']]:.3f}"


def _position(condition: Row) -> Iterator[tuple[str, str]]:
    own: dict[tuple[str, str], Any] = {
        (one["metric"], one["subset"]): one for one in condition["scores"] if one["predictor"] == "model"
    }
    effect, flagged = own.get(("position_effect", "all")), own.get(("position_biased", "all"))
    early = own.get(("choice_rate", "first_five"))
    if effect and flagged:
        steady = effect["runs"] >= _ENOUGH_RUNS and effect["low"] > 0 and effect["mean"] >= DISTORTING_SHARE
        if steady or flagged["mean"] >= 0.5:
            yield "position", f"{effect['mean']:.0%} of the variance"
    elif early and early["mean"] >= 2:
        yield "position_noise", f"chosen {early['mean']:.1f} times as often as by chance"


def _runs(condition: Row) -> Iterator[tuple[str, str]]:
    total, complete = sum(condition["runs"].values()), condition["runs"].get("complete", 0)
    if 0 < complete < total:
        yield "failed_runs", f"{total - complete} of {total}"
    if condition["factors"].get("edition", 1) > 1:
        yield "edited", ""
