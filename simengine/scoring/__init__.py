"""Metrics and baselines. Public: plug-ins may import these modules."""
