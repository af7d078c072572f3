"""Carrying out a study's runs: live, replayed, dry, or on a Ray cluster."""
