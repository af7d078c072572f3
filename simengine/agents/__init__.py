"""Personas and rosters: node attributes in plain words."""
