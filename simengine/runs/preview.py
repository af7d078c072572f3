"""A study's prompts as they would be sent. No model is loaded or called."""

from collections.abc import Mapping
from typing import Any

from simengine.errors import StudyError
from simengine.log.records import Run
from simengine.observer import PLAIN, Observer
from simengine.results.summary import varying_factors
from simengine.runs.dry import DryRun, resolve_without_model
from simengine.study.spec import Study, StudyLike


def preview(
    study: StudyLike, *, set: Mapping[str, Any] | None = None, count: int = 2, observer: Observer = PLAIN
) -> list[dict[str, Any]]:
    """From the first run of each condition: `count` prompts that wait for no reply, and one of every other
    kind of turn. Those with `after_replies` true follow made-up replies.
    """
    if count < 1:
        raise StudyError("A preview needs a count of 1 or more.")
    design = resolve_without_model(Study.load(study).override(set or {}), observer)
    firsts: dict[str, Run] = {}
    for run in design.runs:
        firsts.setdefault(run.condition.id, run)
    factors = varying_factors([run.condition for run in firsts.values()])
    return [
        {
            "factors": factors[name],
            "world": run.world,
            "replicate": run.replicate,
            "turn": turn.name,
            "after_replies": turn.level > 1,
            "messages": request.messages,
            "schema": request.schema.json,
            "max_tokens": request.max_tokens,
        }
        for name, run in firsts.items()
        for turn, request, _ in DryRun(run, design.scenario_for(run)).examples(count)
    ]
