from simengine.data.sources.signal.reader import SignalSource

__all__ = ["SignalSource"]
