"""Array code of the index."""
