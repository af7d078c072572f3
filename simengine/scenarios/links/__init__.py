from simengine.scenarios.links.scenario import Links

__all__ = ["Links"]
