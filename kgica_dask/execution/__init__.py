"""Building, checkpointing and running Dask graphs."""
