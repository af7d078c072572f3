"""Readers. A `[data]` table is a `Source`, found by the name in its `source` key."""
