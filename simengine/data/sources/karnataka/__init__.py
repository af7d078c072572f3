from simengine.data.sources.karnataka.reader import Karnataka

__all__ = ["Karnataka"]
