"""Analyses that need no model."""
