"""The lines in and out of a live signal."""

from typing import Any

import simengine as se


class SignalFeed(se.ReadingsFeed):
    params = {"live": True}

    def answer(self, step: int, made: se.Outcome) -> dict[str, Any]:
        estimates, fallbacks = (
            {
                self.world.nodes[node]: value
                for node, value in sorted(made.last(name).items())
                if node is not None
            }
            for name in ("estimate", "fallback")
        )
        time = self.taken[step]["time"]
        return {"step": step, "time": time, "estimates": estimates, "fallbacks": list(fallbacks)}
