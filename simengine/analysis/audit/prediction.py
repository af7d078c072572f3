"""The fairness of link prediction on one network, by the classic scores and by agents."""

from collections.abc import Sequence
from typing import Any

from simengine.analysis.audit.subject import AuditSettings, Rankers, Subject
from simengine.engine.draws import Draws
from simengine.errors import DataError
from simengine.observer import Observer
from simengine.scenarios.links import classic
from simengine.scenarios.links.fairness import CONVENTION, Fairness
from simengine.scoring.groups import Groups
from simengine.scoring.sparse import tie_list


def check_size(subject: Subject, settings: AuditSettings) -> None:
    if settings.splits and (problem := classic.too_large(subject.network)):
        raise DataError(f"{subject.name} {problem}. Set splits to 0 to audit it without link prediction.")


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
    """The model beside the classic scores, on the splits that it played and the agents that answered."""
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
