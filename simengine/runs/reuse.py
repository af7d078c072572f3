"""Stopping a study that would pay again for replies that its log holds, or take another model's."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import chain

from simengine.digests import to_json
from simengine.errors import StudyError
from simengine.log.database import Database
from simengine.log.reader import Reader
from simengine.log.records import Condition, Run
from simengine.models.settings import DEFAULT_MODEL, SMALL_MODEL
from simengine.observer import Observer
from simengine.study.design import Design

_SLOW_S = 0.05
"""A function that mostly takes longer has called something."""
_COSTLY = f"""
SELECT identity, greatest(max(cost_usd), max(input_tokens), max(output_tokens)) > 0
    OR median(latency_s) > {_SLOW_S}
FROM store.attempts WHERE settled GROUP BY identity ORDER BY max(call_id) DESC
"""


def paying_twice(design: Design, logged: Sequence[Condition], database: Database) -> str | None:
    """Why the study's calls may be ones that the log has answered already, with the line to add."""
    reasons = chain(
        _changed_defaults(design, database),
        _earlier_default_model(design, logged),
        _unnamed_functions(design, logged, database),
    )
    return next(reasons, None)


def _earlier_default_model(design: Design, logged: Sequence[Condition]) -> Iterator[str]:
    names = {one.model["name"] for one in logged}
    unnamed = any("name" not in model.settings.model_fields_set for model in design.models.values())
    if unnamed and SMALL_MODEL in names and DEFAULT_MODEL not in names:
        yield (
            f"The log's replies are from {SMALL_MODEL}, and the default model is now {DEFAULT_MODEL}. To "
            "keep "
            f'them, add this line under [model]: name = "{SMALL_MODEL}". For new ones, add: name = '
            f'"{DEFAULT_MODEL}".'
        )


def _changed_defaults(design: Design, database: Database) -> Iterator[str]:
    """For each run that leaves a param to its default, where the log has it only under the earlier one."""

    def place(run: Run) -> tuple[object, ...]:
        return run.condition.scenario["name"], run.condition.model["identity"], run.world, run.replicate

    logged = defaultdict(list)
    for run in Reader(database).runs(every_edition=True):
        logged[place(run)].append(run.condition.params)
    for run in design.runs:
        setup = design.setups[run.condition.id]
        for key, earlier in setup.scenario.earlier_defaults.items():
            used, now = [params.get(key) for params in logged[place(run)]], run.condition.params.get(key)
            if key not in setup.params.model_fields_set and earlier in used and now not in used:
                yield (
                    f"The log's replies are for params.{key} = {to_json(earlier)}, and the default is now "
                    f"{to_json(now)}, which has other prompts. To keep them, add this line under [params]: "
                    f"{key} = {to_json(earlier)}. To pay for new ones, add: {key} = {to_json(now)}."
                )


def _unnamed_functions(design: Design, logged: Sequence[Condition], database: Database) -> Iterator[str]:
    """For each function with no id whose replies cost something, and may be in the log already."""
    names = {one.model["identity"]: one.model["name"] for one in logged if one.model["kind"] == "scripted"}
    own = {model.identity for model in design.models.values()}
    for model in dict.fromkeys(design.models.values()):
        if not model.script or model.settings.id or model.identity in names:
            continue
        for identity, costly in database.rows(_COSTLY) if names else ():
            unnamed = names.get(identity) == model.name and identity.startswith(f"{model.name}@")
            if unnamed and identity not in own and (costly or model.tariff):
                yield (
                    f"The log holds replies from a function named {model.name}, and only you know whether "
                    "this "
                    f'is the same model. To keep them, set model.id = "{identity}". If it is another, set '
                    "model.id to a new name."
                )


def check_shared_ids(design: Design, logged: Sequence[Condition], observer: Observer) -> None:
    """An id that is left in place while the name changes would pass one model's replies off as another's."""
    names = {one.model["identity"]: one.model["name"] for one in logged}
    for model in dict.fromkeys(design.models.values()):
        name = names.get(model.identity, model.name)
        facts = f"Under model.id '{model.identity}' the log holds replies from {name}, not {model.name}."
        if (
            model.settings.id
            and name != model.name
            and not observer.confirm(f"{facts} Is it the same model?")
        ):
            raise StudyError(
                f"{facts} Give it an id of its own. If it is the same model, confirm that at a terminal."
            )


def check_moved_endpoints(
    design: Design, runs: list[Run], database: Database, observer: Observer, yes: bool
) -> None:
    logged = [one for (one,) in database.rows("SELECT DISTINCT identity FROM store.attempts WHERE settled")]
    own = {model.identity for model in design.models.values()}
    for model in dict.fromkeys(design.models[run.condition.id] for run in runs):
        earlier = [one for one in logged if one.startswith(f"{model.name}@http") and one not in own]
        if earlier and model.identity not in logged:
            observer.notice(
                f"The log holds replies from {model.name} at another endpoint, which will not be reused. "
                f'If it is the same model, set model.id = "{earlier[0]}".'
            )
            if not (yes or observer.confirm("Pay for them again?")):
                raise StudyError(
                    f'Nothing was sent. To keep the replies of {model.name}, set model.id = "{earlier[0]}". '
                    "To pay for new ones, add --yes (in Python, yes=True)."
                )
