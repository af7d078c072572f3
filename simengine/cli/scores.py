"""A study's scores as tables in the terminal."""

from collections import Counter
from typing import Any

from simengine.cli.output import print_table, say
from simengine.study.results import Results
from simengine.text import plural


def print_results(results: Results) -> None:
    summary = results.summary()
    for line in _caveats(summary):
        say(line)
    for scenario in dict.fromkeys(condition["scenario"] for condition in summary):
        _print_scores([condition for condition in summary if condition["scenario"] == scenario])
    problems = Counter(
        (one.status, one.reason) for one in results.endings.values() if one.status != "complete"
    )
    for (status, reason), count in problems.most_common(10):
        say(f"{plural(count, 'run')} {status}, and left out of the scores: {reason}")
    counts = sum((Counter(condition["counts"]) for condition in summary), Counter())
    if counts:
        say("Counted: " + ", ".join(f"{name.replace('_', ' ')} {count:,}" for name, count in counts.items()))


def _caveats(summary: list[dict[str, Any]]) -> list[str]:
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


def _print_scores(conditions: list[dict[str, Any]]) -> None:
    scores = [score for condition in conditions for score in condition["scores"] if score["subset"] == "all"]
    present = list(dict.fromkeys(score["metric"] for score in scores))
    metrics = [metric for metric in conditions[0]["headline"] if metric in present] or present
    factors = list(conditions[0]["factors"])
    rows = []
    for condition in conditions:
        runs = f"{condition['runs'].get('complete', 0)}/{sum(condition['runs'].values())}"
        lead = [*map(str, condition["factors"].values()), runs, condition["failed_turns"]]
        means = {
            (one["predictor"], one["metric"]): one["mean"]
            for one in condition["scores"]
            if one["subset"] == "all"
        }
        for predictor in dict.fromkeys(name for name, _ in means) or ["model"]:
            marked = predictor + "*" * bool(condition["uses_truth"])
            rows.append([*lead, marked, *(means.get((predictor, metric)) for metric in metrics)])
            lead = [None] * len(lead)
    say()
    names = [factor.removeprefix("params.") for factor in factors]
    print_table([*names, "runs", "failed turns", "predictor", *metrics], rows)
    say()
