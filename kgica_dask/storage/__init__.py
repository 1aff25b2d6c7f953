"""Locations, locks, stores, checkpoints, provenance and output folders. The only code that deletes or replaces."""
