"""The one layer that reads users' tables and networks, as people really save them."""

from simengine.tables.header import read_table
from simengine.tables.network import Network, read_network
from simengine.tables.table import Table, fold

__all__ = ["Network", "Table", "fold", "read_network", "read_table"]
