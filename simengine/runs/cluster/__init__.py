"""A study on a Ray cluster. Workers do whole runs; the driver keeps the log, the budget and the gate."""
