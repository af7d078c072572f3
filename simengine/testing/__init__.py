"""Stand-ins for a provider, for tests and benchmarks."""

from simengine.testing.server import Chat, FakeServer

__all__ = ["Chat", "FakeServer"]
