"""Studies: from a file to runs, and from a log to results."""
