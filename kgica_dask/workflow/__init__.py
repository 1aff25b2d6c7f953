"""Running analyses into output folders, one at a time or as a batch."""
