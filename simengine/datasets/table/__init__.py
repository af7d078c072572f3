from simengine.datasets.table.reader import Tables

__all__ = ["Tables"]
