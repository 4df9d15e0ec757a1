"""The store's tables within one LMDB transaction, and the look-ups that readers and the writer share."""

import json
import os
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import lmdb
import numpy as np
from numpy.typing import NDArray

from deixis.indexer.sources.paths import is_within
from deixis.indexer.store.layout import ID, KEY_PREFIX, PLACE, REMNANTS, Table, file_name, folder_key, shorten


class Transaction:
    """Reads and writes the tables. A table that the file does not have yet reads as empty."""

    def __init__(self, transaction: lmdb.Transaction, tables: Mapping[Table, Any]) -> None:
        self._transaction: Any = transaction
        self._tables = tables
        self._has_deleted = False

    def get(self, table: Table, key: bytes) -> bytes | None:
        return self._transaction.get(key, None, self._tables[table]) if table in self._tables else None

    def require(self, table: Table, key: bytes) -> bytes:
        """Return a value that another table refers to, or raise CorruptedError if it is missing."""
        value = self.get(table, key)
        if value is None:
            raise lmdb.CorruptedError(f"its table of {table} lacks an entry")
        return value

    def put(self, table: Table, key: bytes, value: bytes) -> None:
        self._transaction.put(key, value, db=self._tables[table])

    def append(self, table: Table, items: Iterable[tuple[bytes, bytes]]) -> None:
        """Add entries whose keys ascend from the table's last, which fills each page."""
        self._transaction.cursor(self._tables[table]).putmulti(items, append=True)

    def delete(self, table: Table, key: bytes) -> None:
        if self._transaction.delete(key, db=self._tables[table]) and not self._has_deleted:
            self._has_deleted = True
            self.set_meta(REMNANTS, True)

    def clear(self, table: Table) -> None:
        self._transaction.drop(self._tables[table], delete=False)
        self.set_meta(REMNANTS, True)

    def count(self, table: Table) -> int:
        return self._transaction.stat(self._tables[table])["entries"] if table in self._tables else 0

    def size(self, table: Table) -> int:
        """Return the bytes of the pages that a table fills."""
        stat = self._transaction.stat(self._tables[table])
        return stat["psize"] * (stat["branch_pages"] + stat["leaf_pages"] + stat["overflow_pages"])

    def items(self, table: Table, prefix: bytes = b"", start: bytes = b"") -> Iterator[tuple[bytes, bytes]]:
        """Yield, in order, the entries whose keys begin with `prefix`, from `start` on."""
        if table not in self._tables:
            return
        cursor = self._transaction.cursor(self._tables[table])
        if cursor.set_range(max(prefix, start)):
            for item in cursor:
                if not item[0].startswith(prefix):
                    return
                yield item

    def keys(self, table: Table) -> Iterator[bytes]:
        """Yield a table's keys in order, without touching the pages of its large values."""
        if table in self._tables:
            yield from self._transaction.cursor(self._tables[table]).iternext(values=False)

    def meta(self, name: str) -> Any:
        return json.loads(self.require("meta", name.encode()))

    def set_meta(self, name: str, value: object) -> None:
        self.put("meta", name.encode(), json.dumps(value).encode())

    def places(self) -> NDArray[np.void]:
        """Return a PLACE row for each file that holds a photo."""
        return np.frombuffer(b"".join(rows for _, rows in self.items("places")), PLACE)

    def file_key(self, path: bytes) -> bytes | None:
        """Return a file's key in the `files` table, or None if its folder is not known."""
        folder, _, name = path.rpartition(b"/")
        folder_id = self.get("folder_ids", folder_key(folder))
        return folder_id and folder_id + shorten(name)

    def path(self, key: bytes) -> bytes:
        return self.require("folders", key[: ID.size]) + b"/" + file_name(key, self.require("files", key))

    def folders_under(self, top: bytes) -> Iterator[tuple[bytes, bytes]]:
        """Yield the id and path of a folder and of all its subfolders."""
        for key, folder_id in self.items("folder_ids", (top + b"/")[:KEY_PREFIX]):
            path = key[:-1] if len(key) <= KEY_PREFIX else self.require("folders", folder_id)
            if is_within(os.fsdecode(path), os.fsdecode(top)):
                yield folder_id, path

    def files_under(self, top: bytes) -> Iterator[bytes]:
        """Yield the key of a file, or of every file in a folder and its subfolders."""
        if (key := self.file_key(top)) and self.get("files", key):
            yield key
        for folder_id, _ in self.folders_under(top):
            for key, _ in self.items("files", folder_id):
                yield key
