"""Worlds, plans and the scheduler. Nothing here does any I/O."""
