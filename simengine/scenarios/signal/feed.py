"""The lines in and out of a live signal."""

from typing import Any

import simengine as se


class SignalFeed(se.ReadingsFeed):
    params = {"live": True}

    def answer(self, step: int, made: se.Outcome) -> dict[str, Any]:
        ids, time = self.world.nodes, self.taken[step]["time"]
        estimates, fallbacks = (
            {ids[node]: value for node, value in sorted(made.last(name).items()) if node is not None}
            for name in ("estimate", "fallback")
        )
        return {"step": step, "time": time, "estimates": estimates, "fallbacks": list(fallbacks)}
