"""Writing a Dataset's arrays in the Zarr 3 format, with the hash of every file.

`Dataset.to_zarr` costs 5 ms a variable and a fifth of a second of imports, a sixth of a usual run, and its files would
have to be read back to be hashed.
"""

import hashlib
import json
import math
import struct
import sys
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import dask
import dask.threaded
import numpy as np
import pyarrow as pa
import xarray as xr
from numpy.typing import NDArray

from kgica_dask.io.locations import StoreFolder, join, write_bytes
from kgica_dask.io.text import as_text

METADATA = "zarr.json"
_CHUNK_BYTES = 2**24
# The negative level still removes runs, and spends no time on the noise in measured values.
_ZSTD_LEVEL = -1

Shape = tuple[int, ...]


def write_arrays(dataset: xr.Dataset, folder: StoreFolder, compute: Callable[[Any], Any] | None) -> dict[str, str]:
    """Returns each file's SHA-256 by its name."""
    pending, lazy = [], []
    with ThreadPoolExecutor(4) as pool:
        for name, variable in dataset.variables.items():
            shape = _chunk_shape(variable)
            pending.append(pool.submit(_write, folder, f"{name}/{METADATA}", as_json(_metadata(variable, shape))))
            if variable.chunks and variable.size:
                blocks, arguments = variable.data.rechunk(shape), (folder, str(name), shape)
                meta = np.empty((0,) * len(shape), object)
                lazy.append(blocks.map_blocks(_write_block, *arguments, chunks=(1,) * len(shape), meta=meta))
                continue
            values = variable.values
            for place in np.ndindex(*(math.ceil(size / step) for size, step in zip(values.shape, shape, strict=True))):
                block = values[
                    (*(slice(at * step, (at + 1) * step) for at, step in zip(place, shape, strict=True)), ...)
                ]
                pending.append(pool.submit(_write_block, block, folder, str(name), shape, place))
        written = [future.result() for future in pending]
    written += (compute or _compute)(lazy) if lazy else []
    return dict(sorted(line.rsplit(" ", 1) for lines in written for line in np.ravel(lines)))


def as_json(content: dict[str, Any]) -> bytes:
    return json.dumps(content, indent=1, default=lambda value: value.tolist()).encode()


def _compute(arrays: list[Any]) -> Any:
    """Asked for its default, Dask would import distributed to look for a client."""
    return dask.compute(*arrays, scheduler=None if "distributed" in sys.modules else dask.threaded.get)


def _chunk_shape(variable: xr.Variable) -> Shape:
    asked = [max(sizes) for sizes in variable.chunks] if variable.chunks else variable.encoding.get("chunks") or ()
    if len(asked) != variable.ndim:
        rows = _CHUNK_BYTES * variable.shape[0] // max(variable.nbytes, 1)
        asked = [rows, *variable.shape[1:]]
    return tuple(max(1, min(int(step), size)) for step, size in zip(asked, variable.shape, strict=True))


def _metadata(variable: xr.Variable, shape: Shape) -> dict[str, Any]:
    is_text = variable.dtype.kind in "OTU"
    if not is_text and variable.dtype.kind not in "biuf":
        raise TypeError(f"A store holds numbers and text, not {variable.dtype}.")
    return {
        "zarr_format": 3,
        "node_type": "array",
        "shape": variable.shape,
        "dimension_names": variable.dims,
        "data_type": "string" if is_text else variable.dtype.name,
        "fill_value": "" if is_text else variable.dtype.type(0),
        "chunk_grid": {"name": "regular", "configuration": {"chunk_shape": shape}},
        # No folder for each row of chunks: clusters limit the number of files.
        "chunk_key_encoding": {"name": "default", "configuration": {"separator": "."}},
        "codecs": [
            {"name": "vlen-utf8", "configuration": {}}
            if is_text
            else {"name": "bytes", "configuration": {"endian": "little"}},
            {"name": "zstd", "configuration": {"level": _ZSTD_LEVEL, "checksum": False}},
        ],
        "attributes": variable.attrs,
    }


def _write_block(block: NDArray[Any], folder: str, name: str, shape: Shape, block_id: Shape = ()) -> NDArray[Any]:
    is_text = block.dtype.kind in "OTU"
    if block.shape != shape:  # Chunks at the edge are stored at full size.
        whole = np.full(shape, "", object) if is_text else np.zeros(shape, block.dtype)
        whole[tuple(map(slice, block.shape))] = block
        block = whole
    if is_text:
        texts = [(cell if isinstance(cell, str) else as_text(cell)).encode() for cell in block.ravel().tolist()]
        length = struct.Struct("<I").pack
        content: Any = length(len(texts)) + b"".join([length(len(text)) + text for text in texts])
    else:
        content = np.ascontiguousarray(block, block.dtype.newbyteorder("<")).reshape(-1).view(np.uint8)
    key = f"{name}/{'.'.join(['c', *map(str, block_id)])}"
    line = _write(folder, key, pa.Codec("zstd", _ZSTD_LEVEL).compress(content, asbytes=True))
    return np.full((1,) * len(shape), line, object)


def _write(folder: str, key: str, content: bytes) -> str:
    write_bytes(join(folder, key), content)
    return f"{key} {hashlib.sha256(content).hexdigest()}"
