"""The checks between opening a log and spending on it."""

from simengine.errors import StudyError
from simengine.log.database import Database
from simengine.log.reader import Reader
from simengine.log.records import Run, RunResult
from simengine.observer import Observer
from simengine.runs.estimate import demands_of, forecast
from simengine.runs.register import current_results, still_to_run
from simengine.study.design import Design
from simengine.text import plural

ASK_ABOVE_USD = 5.0


def preflight(design: Design, database: Database, observer: Observer, *, yes: bool) -> None:
    reader = Reader(database)
    run_results = current_results(design, reader)
    runs = still_to_run(design, run_results)
    _check_shared_ids(design, reader, observer)
    unfinished = [run for run in runs if run_results.get(run.run_id, RunResult()).status == "incomplete"]
    for model in dict.fromkeys(design.models[run.condition.id] for run in unfinished):
        if model.kind == "endpoint":
            model.key()
    _check_moved_endpoints(design, runs, database, observer, yes)
    may_ask = design.budget_usd is None and not yes
    if not _needs_a_closer_look(design, runs, may_ask):
        return
    estimate = forecast(design, database)
    if estimate.problems:
        others = len(estimate.problems) - 1
        more = f" The same holds for {plural(others, 'other run')}." if others else ""
        raise StudyError(f"{estimate.problems[0]}{more} Nothing was sent.")
    low, high = estimate.cost_usd or (0, 0)
    if may_ask and high > ASK_ABOVE_USD:
        facts = (
            f"This study has {plural(estimate.calls, 'call')} to make, for about ${low:,.2f} to ${high:,.2f}."
        )
        if not observer.confirm(f"{facts} Go on?"):
            raise StudyError(f"{facts} Nothing was sent. Set budget_usd, or add --yes (in Python, yes=True).")


def _needs_a_closer_look(design: Design, runs: list[Run], may_ask: bool) -> bool:
    """From one dry run of each condition, on its largest world, as if every run cost that much."""
    groups: dict[str, list[Run]] = {}
    for run in runs:
        model = design.models[run.condition.id]
        if model.builder.window or (model.tariff and may_ask):
            groups.setdefault(run.condition.id, []).append(run)
    largest = [
        max(group, key=lambda run: len(design.world_rows[run.world_key][2])) for group in groups.values()
    ]
    demands = demands_of(design, largest)
    most = sum(demands[run.run_id].most_usd * len(groups[run.condition.id]) for run in largest)
    return (may_ask and most > ASK_ABOVE_USD / 2) or any(one.problem or one.tight for one in demands.values())


def _check_shared_ids(design: Design, reader: Reader, observer: Observer) -> None:
    """An id that is left in place while the name changes would pass one model's replies off as another's."""
    logged = {run.condition.model["identity"]: run.condition.model["name"] for run in reader.runs()}
    for model in dict.fromkeys(design.models.values()):
        name = logged.get(model.identity, model.name)
        facts = f"Under model.id '{model.identity}' the log holds replies from {name}, not {model.name}."
        if (
            model.settings.id
            and name != model.name
            and not observer.confirm(f"{facts} Is it the same model?")
        ):
            raise StudyError(
                f"{facts} Give it an id of its own. If it is the same model, confirm that at a terminal."
            )


def _check_moved_endpoints(
    design: Design, runs: list[Run], database: Database, observer: Observer, yes: bool
) -> None:
    logged = [
        identity
        for (identity,) in database.rows("SELECT DISTINCT identity FROM store.attempts WHERE settled")
    ]
    own = {model.identity for model in design.models.values()}
    for model in dict.fromkeys(design.models[run.condition.id] for run in runs):
        earlier = [one for one in logged if one.startswith(f"{model.name}@http") and one not in own]
        if earlier and model.identity not in logged:
            observer.notice(
                f"The log holds replies from {model.name} at another endpoint, which will not be reused. "
                f'If it is the same model, set model.id = "{earlier[0]}".'
            )
            if not yes and observer.confirm("Pay for them again?") is False:
                raise StudyError("Nothing was sent. Set model.id as above, or add --yes.")
