from simengine.study.live.stream import stream

__all__ = ["stream"]
