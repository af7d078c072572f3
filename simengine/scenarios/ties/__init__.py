from simengine.scenarios.ties.scenario import Ties

__all__ = ["Ties"]
