"""The inverted index of metadata: for each term, the numbers of the searchable photos that have it.

    postings   term key + NUL + block -> ascending offsets, of 16 bits, from the block's first number
    terms      term key -> the count of its photos, then the term as it was first written

A term key is the field's name, a colon and the folded value. Blocks bound what one commit rewrites.
"""

import struct
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from deixis.indexer.metadata.terms import Field, fold
from deixis.indexer.store.layout import ID, shorten
from deixis.indexer.store.transaction import Transaction

BLOCK = 1 << 14  # photo numbers
_OFFSET = np.dtype("<u2")
_COUNT = struct.Struct("<I")
_UNLISTED = b"word:"  # file names make about as many words as photos, so `terms` leaves words out


class Value(NamedTuple):
    """One of the distinct values of a field."""

    text: str  # as it is written in a photo
    folded: str  # as it is compared
    photos: int


class FieldPostings(NamedTuple):
    """Every value of a field with its photos, in flat arrays, so that they can be counted under any mask."""

    values: list[Value]
    starts: NDArray[np.int64]  # of each value's photos, in `numbers`
    numbers: NDArray[np.uint32]

    def among(self, photos: NDArray[np.bool_]) -> list[Value]:
        """Return the values that any of some photos has, counted among those. `photos` is by number."""
        counts = np.add.reduceat(photos[self.numbers], self.starts, dtype=np.int32)
        return [self.values[row]._replace(photos=int(counts[row])) for row in np.flatnonzero(counts)]


def term_key(field: Field, value: str) -> bytes:
    return f"{field}:".encode() + shorten(fold(value).encode(errors="replace"))


def read_numbers(tables: Transaction, key: bytes) -> NDArray[np.int64]:
    """Return the ascending numbers of the photos that have a term."""
    blocks = [_numbers(*entry) for entry in tables.items("postings", key + b"\0")]
    return np.concatenate(blocks) if blocks else np.zeros(0, np.int64)


def read_values(tables: Transaction, field: Field) -> list[Value]:
    """Return the distinct values of a field other than "word", in the order of their folded text."""
    prefix = f"{field}:".encode()
    return [
        Value(entry[_COUNT.size :].decode(), key[len(prefix) :].decode(errors="replace"), _count(entry))
        for key, entry in tables.items("terms", prefix)
    ]


def read_field(tables: Transaction, field: Field) -> FieldPostings:
    """Return the postings of a field other than "word"."""
    values, prefix = read_values(tables, field), f"{field}:".encode()
    blocks = [
        entry for key, _ in tables.items("terms", prefix) for entry in tables.items("postings", key + b"\0")
    ]
    firsts = np.frombuffer(b"".join(key[-ID.size :] for key, _ in blocks), ">u4") * np.uint32(BLOCK)
    sizes = np.array([len(offsets) // _OFFSET.itemsize for _, offsets in blocks], np.int64)
    numbers = np.repeat(firsts, sizes) + np.frombuffer(b"".join(offsets for _, offsets in blocks), _OFFSET)
    return FieldPostings(values, np.cumsum([0, *(value.photos for value in values)])[:-1], numbers)


def every_posting(tables: Transaction) -> Iterator[tuple[bytes, NDArray[np.int64]]]:
    """Yield each block's term key and photo numbers."""
    return ((key[: -ID.size - 1], _numbers(key, offsets)) for key, offsets in tables.items("postings"))


def listed_count(tables: Transaction, key: bytes) -> int | None:
    """Return the count of a term's photos that `terms` holds, or None for a word."""
    return None if key.startswith(_UNLISTED) else _count(tables.get("terms", key))


class PostingChanges:
    """The terms that photos gain and lose in one transaction. `write` rewrites each block once."""

    def __init__(self) -> None:
        self._changes: dict[tuple[bytes, int], tuple[list[int], list[int]]] = defaultdict(lambda: ([], []))
        self._spellings: dict[bytes, str] = {}

    def replace(self, number: int, before: dict[bytes, str], after: dict[bytes, str]) -> None:
        """Note a photo's old and new terms, each given as its spelling by its key."""
        block, offset = divmod(number, BLOCK)
        for key in after.keys() - before.keys():
            self._changes[key, block][0].append(offset)
            self._spellings.setdefault(key, after[key])
        for key in before.keys() - after.keys():
            self._changes[key, block][1].append(offset)

    def write(self, tables: Transaction) -> None:
        for (key, block), (gained, lost) in sorted(self._changes.items()):
            block_key = key + b"\0" + ID.pack(block)
            before = np.frombuffer(tables.get("postings", block_key) or b"", _OFFSET).tolist()
            after = sorted({*before, *gained}.difference(lost))
            if after:
                tables.put("postings", block_key, np.array(after, _OFFSET).tobytes())
            else:
                tables.delete("postings", block_key)
            if key.startswith(_UNLISTED):
                continue
            entry = tables.get("terms", key)
            if count := _count(entry) + len(after) - len(before):
                spelling = entry[_COUNT.size :] if entry else self._spellings[key].encode()
                tables.put("terms", key, _COUNT.pack(count) + spelling)
            else:
                tables.delete("terms", key)


def _numbers(block_key: bytes, offsets: bytes) -> NDArray[np.int64]:
    return np.frombuffer(offsets, _OFFSET).astype(np.int64) + ID.unpack(block_key[-ID.size :])[0] * BLOCK


def _count(entry: bytes | None) -> int:
    return _COUNT.unpack_from(entry)[0] if entry else 0
