"""One module for each verb, with a function named `command`."""
