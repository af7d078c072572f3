"""Users' files: `formats` reads them, and `sources` makes worlds of them."""
