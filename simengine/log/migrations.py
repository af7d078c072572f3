"""The log's format, and the way to it from each earlier one."""

from pathlib import Path

import orjson
from duckdb import DuckDBPyConnection as Connection

from simengine.digests import digest, to_json

FORMAT = 2
COPIED = "copied"
"""The basis of scores that came from a larger log, and that the smaller one could not work out again."""


def create_tables(connection: Connection) -> None:
    connection.execute(Path(__file__).with_name("schema.sql").read_text(encoding="utf-8"))


def format_of(connection: Connection) -> int:
    query = "SELECT version::INTEGER FROM store.format WHERE product = 'simengine'"
    return connection.execute(query).fetchall()[0][0]


def migrate(connection: Connection) -> None:
    """In one transaction, so that a killed process leaves the log in one format or the other."""
    if format_of(connection) < FORMAT:
        connection.begin()
        _from_format_1(connection)
        connection.execute(f"UPDATE store.format SET version = {FORMAT}; COMMIT; CHECKPOINT log")


def _from_format_1(connection: Connection) -> None:
    connection.execute(
        """
        ALTER TABLE store.runs ADD COLUMN edition INTEGER;
        ALTER TABLE store.outcomes ADD COLUMN tie_steps INTEGER[];
        ALTER TABLE store.outcomes
            ADD COLUMN dropped_ties STRUCT(source INTEGER, target INTEGER, made INTEGER, dropped INTEGER)[];
        ALTER TABLE store.scores ADD COLUMN sections VARCHAR;
        """
    )
    create_tables(connection)
    # An export of some runs says so in the notes of all its studies.
    connection.execute(
        f"UPDATE store.scores SET basis = '{COPIED}' WHERE "
        "(SELECT bool_and(contains(notes, 'Scores are those of the whole log')) FROM store.studies)"
    )
    # The headline moves from the condition to the declaration, which gives the condition a new digest.
    query = "FROM store.documents WHERE digest IN (SELECT condition_digest FROM store.runs)"
    moved = []
    for old, body in connection.execute(query).fetchall():
        condition = orjson.loads(body)
        declared = {"headline": condition["scenario"].pop("headline")}
        moved.append(
            {"old": old, "new": digest(condition), "body": to_json(condition), "declared": to_json(declared)}
        )
    columns = to_json([dict.fromkeys(("old", "new", "body", "declared"), "VARCHAR")])
    source = f"(SELECT unnest(from_json(?, '{columns}'), recursive := true)) AS moved"
    for statement in (
        f"INSERT INTO store.documents SELECT DISTINCT ON (moved.new) moved.new, body FROM {source}",
        f"INSERT INTO store.declarations SELECT DISTINCT ON (moved.new) moved.new, declared FROM {source}",
        f"UPDATE store.runs SET condition_digest = moved.new, edition = 0 FROM {source} "
        "WHERE condition_digest = moved.old",
    ):
        connection.execute(statement, [to_json(moved)])
