"""From a study file to a list of runs."""
