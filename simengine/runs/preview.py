"""The first prompts of a study, exactly as they would be sent. No model is loaded or called."""

from collections.abc import Iterator, Mapping
from itertools import islice
from typing import Any

import orjson

from simengine.engine.state import RunState
from simengine.errors import StudyError
from simengine.log.records import Run
from simengine.models.prompt import Prompt
from simengine.models.schema import reply_schema
from simengine.observer import Observer
from simengine.results.summary import varying_factors
from simengine.study.design import Design, resolve
from simengine.study.plugins import blame
from simengine.study.spec import Study, StudyLike

_QUIET = Observer()


def preview(
    study: StudyLike, *, set: Mapping[str, Any] | None = None, count: int = 2, observer: Observer = _QUIET
) -> list[dict[str, Any]]:
    """Up to `count` prompts from the first run of each condition: those that wait for no reply."""
    if count < 1:
        raise StudyError("A preview needs a count of 1 or more.")
    # Prompts do not depend on the model, so nothing has to be downloaded and no key is needed.
    loaded = Study.load(study).override(set or {}).override({"model": {"name": "scripted"}})
    design = resolve(loaded, observer)
    first = {run.condition.id: run for run in reversed(design.runs)}
    conditions = list({run.condition.id: run.condition for run in design.runs}.values())
    factors = varying_factors(conditions)
    return [
        {"factors": factors[condition.id]} | prompt
        for condition in conditions
        for prompt in islice(_prompts(design, first[condition.id]), count)
    ]


def _prompts(design: Design, run: Run) -> Iterator[dict[str, Any]]:
    doing = f"while planning world {run.world}"
    try:
        scenario = design.scenario_for(run)
        state = RunState(scenario.world, scenario.plan())
        # Skipping a turn may add more to the list.
        for turn in state.ready:
            doing = f"in turn {turn.name} of world {run.world}"
            if (ask := scenario.ask(turn, state.view(turn))) is None:
                state.skip(turn)
                continue
            yield {
                "world": run.world,
                "replicate": run.replicate,
                "turn": turn.name,
                "messages": orjson.loads(Prompt.of(ask).json()),
                "schema": reply_schema(ask.reply).json,
                "max_tokens": ask.max_tokens,
            }
    except Exception as error:
        raise blame(error, doing) from error
