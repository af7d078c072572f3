from simengine.datasets.karnataka.reader import Karnataka

__all__ = ["Karnataka"]
