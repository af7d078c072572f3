"""The agents that some model did not answer for, so that refusing is not mistaken for inaccuracy."""

from collections import defaultdict
from collections.abc import Sequence

import orjson

from simengine.digests import digest
from simengine.log.reader import Reader
from simengine.log.records import Run


def silent_agents(reader: Reader, runs: Sequence[Run]) -> dict[str, frozenset[int | None]]:
    """By run id: the agents with a failed turn in this run, or in a rival that differs in its model alone.

    Only complete runs that have a complete rival are listed.
    """
    conditions = {run.condition.digest: run.condition for run in runs}
    settings = {
        name: digest([{key: one for key, one in condition.factors.items() if not key.startswith("model.")}])
        for name, condition in conditions.items()
    }
    if len(set(settings.values())) == len(settings):
        return {}
    query = "SELECT run_id, failures FROM store.outcomes WHERE status = 'complete'"
    failures = dict(reader.database.rows(query))
    rivals: dict[tuple[str, str, str, int], list[str]] = defaultdict(list)
    for run in runs:
        if run.run_id in failures:
            place = settings[run.condition.digest], run.condition.wording, run.world_key, run.replicate
            rivals[place].append(run.run_id)
    silent: dict[str, frozenset[int | None]] = {}
    for group in rivals.values():
        if len(group) > 1:
            nodes = frozenset(node for run_id in group for _, node in orjson.loads(failures[run_id]))
            silent |= dict.fromkeys(group, nodes)
    return silent
