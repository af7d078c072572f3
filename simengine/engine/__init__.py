"""Worlds, plans and the scheduler. Nothing here does any I/O."""

from simengine.engine import policies

__all__ = ["policies"]
