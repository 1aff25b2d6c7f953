"""Reading a store through zarr, with every file checked against the store's record."""

from collections.abc import AsyncIterator
from typing import Any, Self

from zarr.abc.store import ByteRequest, Store
from zarr.core.buffer import Buffer, BufferPrototype
from zarr.storage import FsspecStore, LocalStore, WrapperStore

from kgica_dask.storage.locations import locate
from kgica_dask.storage.record import METADATA, check_file


def zarr_store(url: str, read_only: bool = False) -> Store:
    fs, path = locate(url)
    if "file" in fs.protocol:
        return LocalStore(path, read_only=read_only)
    return FsspecStore.from_url(url, read_only=read_only)


class CheckedStore(WrapperStore[Store]):
    """Serves the files that the record names, as they were written. It needs no listing, so HTTP works too."""

    def __init__(self, store: Store, name: str, record: dict[str, Any]) -> None:
        super().__init__(store)
        self.name, self.record = name, record

    def _with_store(self, store: Store) -> Self:
        return type(self)(store, self.name, self.record)

    def __str__(self) -> str:
        return self.name

    def __dask_tokenize__(self) -> str:
        """Tasks are keyed by content, so a changed store never meets old checkpoints."""
        return str(self.record["sha256"])

    async def get(self, key: str, prototype: BufferPrototype, byte_range: ByteRequest | None = None) -> Buffer | None:
        content = await self._store.get(key, prototype)
        if key != METADATA:
            check_file(self.name, self.record, key, None if content is None else content.as_numpy_array().data)
        return content

    async def list_dir(self, prefix: str) -> AsyncIterator[str]:
        for name in sorted({key.partition("/")[0] for key in self.record["files"]}):
            yield name
