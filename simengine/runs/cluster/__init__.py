"""A study on a Ray cluster. Workers play whole runs; the driver keeps the log, the budget and the gate."""
