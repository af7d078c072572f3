"""What the scenario of each condition declares: from its code where that may run, and else from the log."""

from collections.abc import Iterable
from contextlib import suppress

from simengine.errors import StudyError
from simengine.log.reader import Reader
from simengine.log.records import Run
from simengine.scenarios.declaration import Declaration, checked, declare
from simengine.study.plugins import blame
from simengine.study.setup import Setup, Trust, restore_setup

Declarations = dict[str, Declaration]
"""By condition digest."""


def declared_by(setup: Setup) -> Declaration:
    try:
        return declare(setup.scenario, setup.params)
    except Exception as error:
        raise blame(error, "while declaring its report") from error


def read_declarations(reader: Reader, runs: Iterable[Run], trust: Trust) -> Declarations:
    stored = dict(reader.database.rows("SELECT condition_digest, body FROM store.declarations"))
    found = {}
    for name, condition in {run.condition.digest: run.condition for run in runs}.items():
        if trust or not condition.scenario["source"]:
            setup = restore_setup(reader, condition, trust)
            # A plug-in in a log of format 1 may use the name `metrics` for something of its own.
            with suppress(StudyError):
                found[name] = declared_by(setup)
        if name not in found:
            found[name] = checked(Declaration, stored[name], "The log's declaration of its scenario")
    return found
