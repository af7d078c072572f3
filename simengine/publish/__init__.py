"""From a log to what goes into a paper: the report, figures and exports."""
