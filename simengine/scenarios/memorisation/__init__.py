from simengine.scenarios.memorisation.scenario import Memorisation

__all__ = ["Memorisation"]
