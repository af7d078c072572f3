"""Figures, described as data. `render` draws them for a page and for print."""
