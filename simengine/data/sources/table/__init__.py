from simengine.data.sources.table.reader import Tables

__all__ = ["Tables"]
