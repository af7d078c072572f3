"""What a reader must know before quoting a score."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from simengine.document.blocks import Caution
from simengine.document.marks import short
from simengine.document.words import capital, in_words, listed, number, sentences, share
from simengine.log.database import Database
from simengine.log.files import missing_tail
from simengine.log.records import RunResult
from simengine.results.differences import BaselineDifference
from simengine.results.summary import ConditionSummary
from simengine.text import plural

WIDE_RATIO, WIDE_GAP = 1.25, 0.05
_ENOUGH_RUNS = 5
_MOST_NAMED = 3

_LEAK = Caution(
    "leak",
    "The model beats the supervised reference by a wide margin ({}). Attributes alone hardly allow "
    "that: look for a leak, such as ids or row order in the prompts (`simengine show`), or data that the "
    "model has memorised.",
    "Possible leak",
)
_FAILED_RUNS = Caution(
    "failed_runs",
    "Runs that did not complete are left out ({}). If they differ from the rest, the means are biased. "
    "Differences use only the runs that both sides completed.",
)
_ONE_WORDING = Caution(
    "one_wording",
    "Worlds share their answers, and the intervals do not cover other wordings ({}). Another wording of the "
    "same question can move a score by far more than they allow.",
)


@dataclass(frozen=True, kw_only=True)
class ScoreCaution(Caution):
    conditions: list[str]
    """The digests of those that it concerns."""


def about_origin(synthetic: bool, model: str = "", kind: str = "", toy: bool = False) -> Iterator[Caution]:
    """What the figures are not: of real people, or of a capable language model."""
    if synthetic:
        message = "Synthetic data: these figures say nothing about real people."
        yield Caution("synthetic", message, "Synthetic data")
    if toy:
        message = f"{model} is a tiny model: it shows the machinery, and predicts little."
        yield Caution("toy", message, "Toy model")
    if kind == "scripted":
        message = f"{model} is Python code, not a language model that simengine called."
        yield Caution("scripted", message, "Scripted model")


def about_conditions(summary: Iterable[ConditionSummary]) -> Iterator[Caution]:
    for one in summary:
        model = one.condition.model
        yield from about_origin(one.condition.data["synthetic"], model["name"], model["kind"], model["toy"])
        if used := one.condition.uses_truth:
            message = f"* marks conditions that used the truth: {used}."
            yield Caution("uses_truth", message, "* Used the truth")
        if one.condition.control != "none" and "control" not in one.factors:
            message = f"A control, {in_words(one.condition.control)}: agents did not see the real personas."
            yield Caution("control", message, "Control")


def about_log(database: Database) -> Iterator[Caution]:
    if database.lacks_tail():
        yield Caution("missing_tail", missing_tail(Path(database.path.name)), "Latest calls missing")
    if (edition := database.edition()) < (latest := database.latest_edition()):
        message = (
            f"This is edition {edition}. The data, wording or code has changed since: the latest is {latest}."
        )
        yield Caution("earlier_edition", message, f"Edition {edition} of {latest}")


def about_runs(results: Sequence[RunResult], with_reasons: bool) -> Iterator[Caution]:
    for status in ("incomplete", "failed"):
        if reasons := Counter(one.reason for one in results if one.status == status):
            commonest = reasons.most_common(_MOST_NAMED)
            why = "; ".join(
                f"{short(str(reason), 300)} ({plural(runs, 'run')})" for reason, runs in commonest
            )
            how_many = f"{reasons.total():,} of {plural(len(results), 'run')}"
            left_out = f"{capital(status)}, and left out of the scores: {how_many}."
            message = sentences(left_out, f"Why: {why}." if with_reasons else None)
            yield Caution(status, message, f"{plural(reasons.total(), 'run')} {status}")
    if failed := sum(one.failed_turns for one in results):
        turns = sum(one.turns for one in results)
        scored = sum(one.failed_turns for one in results if one.status == "complete")
        message = (
            f"{failed:,} of {plural(turns, 'turn')} ({share(failed, turns)}) got no usable reply, even after "
            f"repairs: {scored:,} of them in runs that are scored."
        )
        yield Caution("failed_turns", message, plural(failed, "failed turn"))


def about_scores(
    summary: Sequence[ConditionSummary], baselines: Sequence[BaselineDifference]
) -> list[ScoreCaution]:
    """Each caution once, with the conditions that it concerns."""
    tests = {(row.condition_digest, row.baseline): row for row in baselines}
    found: dict[Caution, dict[str, str]] = {}
    for one in summary:
        test = tests.get((one.condition.digest, one.first_in_role("supervised") or ""))
        for caution, detail in (*_leak(one, test), *_declared(one), *_partial(one), *_one_wording(one)):
            details = found.setdefault(replace(caution, thresholds=(), counters=()), {})
            details[one.condition.digest] = ": ".join(filter(None, [one.label, detail]))
    cautions = []
    for caution, details in found.items():
        named = list(details.values())[:_MOST_NAMED]
        if len(details) > len(named):
            named.append(f"and {len(details) - len(named)} more")
        message = caution.message.replace("{}", "; ".join(named))
        cautions.append(ScoreCaution(caution.kind, message, caution.label, conditions=list(details)))
    return cautions


def _declared(summary: ConditionSummary) -> Iterator[tuple[Caution, str]]:
    counts = summary.counts
    for caution in summary.declaration.cautions:
        details = [f"{in_words(name)} {counts[name]:,}" for name in caution.counters if counts[name]]
        for rule in caution.thresholds:
            score = summary.scores.get(("model", rule.metric, rule.subset))
            clear = score and score.runs >= _ENOUGH_RUNS and (score.low or 0) > 0
            if score and score.mean >= rule.at_least and (clear or not rule.clearly):
                details.append(f"{summary.declaration.metric(rule.metric).label} {number(score.mean)}")
        if details or not (caution.counters or caution.thresholds):
            yield caution, listed(details)


def _leak(summary: ConditionSummary, test: BaselineDifference | None) -> Iterator[tuple[Caution, str]]:
    if test is None or test.metric.better != "higher":
        return
    scores = {
        name: summary.scores.get((name, test.metric.name, test.subset)) for name in ("model", *summary.rivals)
    }
    means = {name: score.mean for name, score in scores.items() if score}
    own = means.pop("model")
    # On little data the supervised one may fit badly. Beating it means nothing unless the others lose too.
    best = max(means.values())
    noise = test.runs >= _ENOUGH_RUNS and test.worlds != 2 and (test.low or 0) <= 0
    if own >= max(WIDE_RATIO * best, best + WIDE_GAP) and not noise:
        yield _LEAK, f"{test.metric.label} {own:.3f} against {means[test.baseline]:.3f}"


def _partial(summary: ConditionSummary) -> Iterator[tuple[Caution, str]]:
    total, complete = summary.runs.total(), summary.runs["complete"]
    if 0 < complete < total:
        yield _FAILED_RUNS, f"{total - complete} of {total}"


def _one_wording(summary: ConditionSummary) -> Iterator[tuple[Caution, str]]:
    values = summary.values.get(("model", summary.main_metric or "", "all"), {})
    if summary.source and len(values) > 1 and all(len(place) == 2 for place in values):
        yield _ONE_WORDING, f"probabilities {'from tokens' if summary.source == 'tokens' else 'as stated'}"
