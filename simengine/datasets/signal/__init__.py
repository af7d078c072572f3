from simengine.datasets.signal.reader import SignalSource

__all__ = ["SignalSource"]
