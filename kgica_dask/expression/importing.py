"""Importing a matrix into a store."""

from tempfile import NamedTemporaryFile

import dask
import numpy as np
import xarray as xr

from kgica_dask.errors import InputError
from kgica_dask.expression.objects import ORDER
from kgica_dask.expression.source import STORED, ExpressionSource, read_matrix
from kgica_dask.keywords import keywords_of
from kgica_dask.reading.files import open_imported
from kgica_dask.reading.matrix import KIND, tile_shape
from kgica_dask.reading.settings import ImportRequest, ReadSettings
from kgica_dask.storage.locations import Location, redact


@keywords_of(ImportRequest)
def import_expression(request: ImportRequest) -> xr.DataArray:
    """Write a matrix to a chunked zarr store as float32. Text is read in blocks.

    Returns
    -------
    xarray.DataArray
        The stored matrix, unloaded.

    Examples
    --------
    >>> import_expression("expression.tsv", "expression.zarr").dtype
    dtype('float32')
    """
    return import_matrix(request.source, request.store, request, overwrite=request.overwrite)


def import_matrix(
    source: ExpressionSource, store: Location, settings: ReadSettings, *, overwrite: bool
) -> xr.DataArray:
    from kgica_dask.storage.store import claimed_store, read_record

    # Other machines cannot see the temporary file.
    with (
        claimed_store(store, KIND, overwrite=overwrite, inputs=[source]) as place,
        NamedTemporaryFile(prefix="kgica-") as spill,
        dask.config.set(scheduler="threads"),
    ):
        matrix = read_matrix(source, settings, np.float32, spill)
        tiles = dict(zip(matrix.dims, tile_shape(matrix.sizes["sample"]), strict=True))
        matrix = matrix.copy(deep=False, data=matrix.variable.astype(np.float32).chunk(tiles).data)
        if overwrite or read_record(store) is None:
            dataset = matrix.assign_attrs({STORED: KIND, ORDER: [*matrix.coords]}).to_dataset()
            place.write(dataset.reset_coords([name for name in dataset.coords if len(str(name).split()) > 1]))
        elif not open_imported(store).equals(matrix):
            raise InputError(f"{redact(store)} holds another matrix. Choose another name, or give --overwrite.")
    return open_imported(store)
