"""Reading a store through zarr, with every file checked against the store's record."""

from collections.abc import AsyncIterator, Iterable
from typing import Any

from zarr.abc.buffer import Buffer, BufferPrototype
from zarr.abc.store import ByteRequest, Store
from zarr.storage import FsspecStore, LocalStore

from kgica_dask.storage.locations import locate, read_error
from kgica_dask.storage.record import METADATA, check_file


def zarr_store(url: str, read_only: bool = False) -> Store:
    fs, path = locate(url)
    if "file" in fs.protocol:
        return LocalStore(path, read_only=read_only)
    return FsspecStore.from_url(url, read_only=read_only)


class CheckedStore(Store):
    """Serves the files that the record names, as they were written. It needs no listing, so HTTP works too."""

    supports_writes = supports_deletes = False
    supports_listing = True

    def __init__(self, store: Store, name: str, record: dict[str, Any]) -> None:
        super().__init__(read_only=True)
        self.store, self.name, self.record = store, name, record

    def __str__(self) -> str:
        return self.name

    def __eq__(self, other: object) -> bool:
        return isinstance(other, CheckedStore) and (other.store, other.record) == (self.store, self.record)

    def __dask_tokenize__(self) -> str:
        """Tasks are keyed by content, so a changed store never meets old checkpoints."""
        return str(self.record["sha256"])

    async def get(self, key: str, prototype: BufferPrototype, byte_range: ByteRequest | None = None) -> Buffer | None:
        """Our stores have no shards, so zarr asks for whole files."""
        try:
            content = await self.store.get(key, prototype)
        except Exception as error:  # Each remote file system has errors of its own.
            raise read_error(self.name, error) from error
        if content is None and not await self.store.exists(METADATA):
            raise OSError(
                f"This machine cannot see {self.name}. Put stores on a shared file system or an object store, "
                "and give the workers its credentials."
            )
        if key != METADATA:
            check_file(self.name, self.record, key, None if content is None else content.as_numpy_array().data)
        return content

    async def get_partial_values(
        self, prototype: BufferPrototype, key_ranges: Iterable[tuple[str, ByteRequest | None]]
    ) -> list[Buffer | None]:
        raise NotImplementedError("A part of a file cannot be checked.")

    async def exists(self, key: str) -> bool:
        return await self.store.exists(key)

    async def set(self, key: str, value: Buffer) -> None:
        raise NotImplementedError("A finished store is not edited.")

    async def delete(self, key: str) -> None:
        raise NotImplementedError("A finished store is not edited.")

    def list(self) -> AsyncIterator[str]:
        return self.list_prefix("")

    async def list_prefix(self, prefix: str) -> AsyncIterator[str]:
        for key in [METADATA, *self.record["files"]]:
            if key.startswith(prefix):
                yield key

    async def list_dir(self, prefix: str) -> AsyncIterator[str]:
        for name in sorted({key.partition("/")[0] for key in self.record["files"]}):
            yield name
