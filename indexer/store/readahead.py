"""Reads many records quickly, though they are not in the system's cache.

The store is mapped with the system's readahead off, since a search reads scattered records. A job that reads
them in order would then wait for the disk once for every page, so it asks for the coming pages itself.
"""

import ctypes
import mmap
from collections import Counter
from collections.abc import Iterator, Mapping
from typing import Any

import lmdb
import numpy as np

from deixis.indexer.store.layout import Table

_BLOCK = 512 << 10  # bytes of the map
_DENSE = 6  # values that must be read from a block before the rest of it is worth reading
_REQUEST = 128 << 10  # bytes. Linux cuts a longer request to the disk's readahead, which may be this small

_madvise = ctypes.CDLL(None).madvise  # Python's own takes only the maps that Python made
_madvise.argtypes = ctypes.c_void_p, ctypes.c_size_t, ctypes.c_int


class BulkReader:
    """Reads values in one transaction, without copying them. They are valid only until it ends."""

    def __init__(self, transaction: lmdb.Transaction, tables: Mapping[Table, Any]) -> None:
        self._transaction: Any = transaction
        self._tables = tables
        self._reads: Counter[int] = Counter()  # by block

    def get(self, table: Table, key: bytes) -> memoryview | None:
        """Return a value, and request the pages around and after it if its neighbours have been read too."""
        value = self._transaction.get(key, None, self._tables[table]) if table in self._tables else None
        if value:
            block = np.frombuffer(value, np.uint8).ctypes.data // _BLOCK
            self._reads[block] += 1
            if self._reads[block] == _DENSE:
                for address in range(block * _BLOCK, (block + 2) * _BLOCK, _REQUEST):
                    _madvise(address, _REQUEST, mmap.MADV_WILLNEED)  # a hint, which may fail past the map
        return value

    def items(self, table: Table) -> Iterator[tuple[bytes, bytes]]:
        """Yield copies of the entries of a table of small values, in order."""
        return ((bytes(key), bytes(value)) for key, value in self._transaction.cursor(self._tables[table]))
