"""The DuckDB file that is record, cache and replication package in one."""
