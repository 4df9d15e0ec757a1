"""Reads many records quickly, though they are not in the system's cache.

The store is mapped with the system's readahead off, since a search reads scattered records. A job that reads
them in order would then wait for the disk once for every page, so it asks for the coming pages itself.
"""

import ctypes
import mmap
import resource
from collections import Counter
from collections.abc import Iterator, Mapping
from typing import Any

import lmdb
import numpy as np

from deixis.indexer.store.layout import Table

_BLOCK = 512 << 10  # bytes of the map
_DENSE = 6  # values that must be read from a block before the rest of it is worth reading
_CHECK_EVERY = 16  # values, between looks at whether the disk is being read
_REQUEST = 128 << 10  # bytes. Linux cuts a longer request to the disk's readahead, which may be this small

_madvise = ctypes.CDLL(None).madvise  # Python's own takes only the maps that Python made
_madvise.argtypes = ctypes.c_void_p, ctypes.c_size_t, ctypes.c_int


class BulkReader:
    """Reads values in one transaction, without copying them. They are valid only until it ends."""

    _last_disk_reads = 0  # the process's count, when any reader last looked

    def __init__(self, transaction: lmdb.Transaction, tables: Mapping[Table, Any]) -> None:
        self._transaction: Any = transaction
        self._tables = tables
        self._reads: Counter[int] = Counter()  # by block
        self._values, self._is_cold = 0, False

    def get(self, table: Table, key: bytes) -> memoryview | None:
        """Return a value. While the disk is being read, also request the pages that are likely to follow."""
        value = self._transaction.get(key, None, self._tables[table]) if table in self._tables else None
        if not self._is_cold and not self._values % _CHECK_EVERY:
            usage, before = resource.getrusage(resource.RUSAGE_SELF), BulkReader._last_disk_reads
            BulkReader._last_disk_reads = usage.ru_majflt + usage.ru_inblock
            self._is_cold = before != BulkReader._last_disk_reads
        self._values += 1
        if value and self._is_cold:  # from the cache, a request would cost more than the reading
            self._read_ahead(value)
        return value

    def _read_ahead(self, value: memoryview) -> None:
        """Request the pages around and after a value, if its neighbours have been read too."""
        block = np.frombuffer(value, np.uint8).ctypes.data // _BLOCK
        self._reads[block] += 1
        if self._reads[block] == _DENSE:
            for address in range(block * _BLOCK, (block + 2) * _BLOCK, _REQUEST):
                _madvise(address, _REQUEST, mmap.MADV_WILLNEED)  # a hint, which may fail past the map

    def items(self, table: Table) -> Iterator[tuple[bytes, bytes]]:
        """Yield copies of the entries of a table of small values, in order."""
        return ((bytes(key), bytes(value)) for key, value in self._transaction.cursor(self._tables[table]))
