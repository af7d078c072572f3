"""Causal predictors of a signal on a graph, and their errors."""
