"""The files that an index holds, read a folder at a time for comparison with a scan."""

import os
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from deixis.indexer.store.layout import FAILED, FILE, METADATA, file_name, folder_key
from deixis.indexer.store.reader import Store
from deixis.indexer.store.transaction import Transaction


class StoredFile(NamedTuple):
    key: bytes
    size: int
    stamp: int
    number: int
    sidecars: int | None  # their stamp when the metadata was read, or None if it has not been

    @property
    def state(self) -> tuple[int, int]:
        return self.size, self.stamp

    @property
    def failed(self) -> bool:
        return self.number == FAILED


class StoredFiles:
    """Looks up an index's files. With no store, it behaves as an empty index."""

    def __init__(self, store: Store | None) -> None:
        self._store = store

    def read[T](self, query: Callable[[Transaction], T], default: T) -> T:
        return self._store.database.read(query) if self._store else default

    def lacking_cells(self) -> NDArray[np.bool_]:
        return self._store.lacking_cells() if self._store else np.zeros(0, bool)

    def file(self, path: str) -> StoredFile | None:
        def query(tables: Transaction) -> StoredFile | None:
            key = tables.file_key(os.fsencode(path))
            value = key and tables.get("files", key)
            return _stored_file(tables, key, value) if key and value else None

        return self.read(query, None)

    def is_searchable(self, path: str) -> bool:
        file = self.file(path)
        return file is not None and not file.failed

    def in_folder(self, folder: str) -> dict[str, StoredFile]:
        """Return, by name, the files directly in a folder."""

        def query(tables: Transaction) -> dict[str, StoredFile]:
            folder_id = tables.get("folder_ids", folder_key(os.fsencode(folder)))
            return {
                os.fsdecode(file_name(key, value)): _stored_file(tables, key, value)
                for key, value in (tables.items("files", folder_id) if folder_id else ())
            }

        return self.read(query, {})

    def folders_under(self, top: str) -> Iterator[str]:
        """Yield the folders, from `top` down, that directly hold a file."""
        folders = self.read(lambda tables: list(tables.folders_under(os.fsencode(top))), [])
        return (os.fsdecode(path) for _, path in folders)


def _stored_file(tables: Transaction, key: bytes, value: bytes) -> StoredFile:
    size, stamp, number = FILE.unpack_from(value)
    metadata = tables.get("metadata", key)
    return StoredFile(key, size, stamp, number, METADATA.unpack_from(metadata)[0] if metadata else None)
