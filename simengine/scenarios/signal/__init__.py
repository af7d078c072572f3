from simengine.scenarios.signal.scenario import Signal

__all__ = ["Signal"]
