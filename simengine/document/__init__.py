"""A report as plain data, and its renderers for the terminal, HTML and notebooks."""
