"""Taking up a stream again after its study was edited. Its past is neither dropped nor paid for unasked."""

from simengine.digests import to_json
from simengine.errors import StudyError
from simengine.log.reader import Reader
from simengine.log.records import Run
from simengine.log.replies import SharedReplies, gave_tokens, load_replies, sample_of, source_of
from simengine.runs.dry import DryRun
from simengine.study.design import Design
from simengine.text import plural

_LONGEST = """
SELECT run_id FROM store.inputs JOIN store.runs r USING (run_id) GROUP BY run_id
ORDER BY count(*) DESC, run_id = ? DESC, max(r.position) DESC LIMIT 1
"""


def past_inputs(design: Design, reader: Reader, redo: bool) -> list[tuple[str, int, str]]:
    """Rows for the study's run: the inputs that the log's stream has had, and this run has not."""
    (run,) = design.runs
    longest = reader.database.rows(_LONGEST, run.run_id)
    if not longest or longest[0][0] == run.run_id:
        return []
    earlier = next(one for one in reader.runs(every_edition=True) if one.run_id == longest[0][0])
    inputs, own = reader.inputs(earlier.run_id), reader.inputs(run.run_id)
    nodes = [
        reader.worlds([earlier.world_key])[earlier.world_key][0].nodes,
        design.worlds[run.world_key][0].nodes,
    ]
    facts = f"The log's stream has {plural(len(inputs), 'step')}, and {_change(earlier, run)} has changed."
    ways = "Undo the change to go on from there, or name a new log with --log to start at step 0"
    if (identity := earlier.condition.model["identity"]) != run.condition.model["identity"]:
        ways = f'If the model is the same, set model.id = "{identity}". {ways}'
    if earlier.condition.scenario["name"] != run.condition.scenario["name"] or set(nodes[0]) - set(nodes[1]):
        raise StudyError(f"{facts} {ways}. Nothing was sent.")
    if not redo:
        logged = load_replies(reader.database, [sample_of(run)])
        source = source_of(
            design.models[run.condition.id], gave_tokens(reader.database, [run]).get(run.condition.id)
        )
        shared = SharedReplies(reader.database)
        dry = DryRun(run, design.scenario_for(run), logged, inputs, source=source, shared=shared)
        if calls := sum(1 for _ in dry.requests()):
            raise StudyError(
                f"{facts} {ways}, or add --redo (in Python, redo=True) to answer every past step again, in "
                f"about {plural(calls, 'call')}. Nothing was sent."
            )
    return [(run.run_id, at, to_json(given)) for at, given in enumerate(inputs) if at >= len(own)]


def _change(earlier: Run, run: Run) -> str:
    old, new = earlier.condition.factors, run.condition.factors
    if keys := [key for key in old | new if old.get(key) != new.get(key)]:
        return ", ".join(keys)
    return "the data" if earlier.world_key != run.world_key else "the wording, the code or a setting"
