"""Sizes beyond which a file is refused."""

from kgica_dask.errors import InputError

MOST_NAMES = 2_000_000
MOST_CELLS = 4_000_000_000
MOST_CELLS_IN_MEMORY = 500_000_000
LONGEST_LINE = 2**26
LARGEST_TABLE = 2**29
LARGEST_VALUE = 1e30


def check_size(rows: int, columns: int, name: str, *, in_memory: bool = False) -> None:
    if max(rows, columns) > MOST_NAMES or rows * columns > MOST_CELLS:
        raise InputError(f"{name} is beyond the limits of {MOST_NAMES:,} rows or columns and {MOST_CELLS:,} values.")
    if in_memory and rows * columns > MOST_CELLS_IN_MEMORY:
        raise InputError(
            f"{name} is beyond the limit of {MOST_CELLS_IN_MEMORY:,} values for reading into memory. "
            "Make a store from its text with `kgica import`, or use fewer samples."
        )
