"""Which of an index's numbers are the moments of which video.

A moment has a number, an id and a record, as a photo has. A video's files, metadata and date are kept once,
under the number of its first moment, and readers extend them to the others. So a video counts once in every
table that is about files. Its moments belong to no file, and so to no result, until all its spans are stored.
"""

import struct
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from deixis.indexer.store.layout import ID, MOMENT, NUMBERS, SPAN, digest
from deixis.indexer.store.transaction import Transaction

Numbers = NDArray[np.int64]


class StoredMoment(NamedTuple):
    video: bytes  # SHA-256 of the file
    time: float  # seconds from the start
    duration: float  # of the video


class Span(NamedTuple):
    """A stretch of a video, in seconds, that is indexed and committed in one piece."""

    start: float
    end: float


def moment_digest(video: bytes, time: float) -> bytes:
    """Return a moment's id, which depends only on its file's content and its time in milliseconds."""
    return digest(video + struct.pack(">q", round(1000 * time)))


def read_moment(tables: Transaction, number: int) -> StoredMoment | None:
    """Return where in which video a number lies, or None if it is a photo's."""
    value = tables.get("moments", ID.pack(number))
    return StoredMoment(*MOMENT.unpack(value)) if value else None


def first_moment(tables: Transaction, video: bytes) -> int | None:
    """Return the number that holds a video's files, or None unless the whole video is stored."""
    numbers = tables.get("videos", video)
    return ID.unpack_from(numbers)[0] if numbers else None


def read_spans(tables: Transaction, video: bytes) -> dict[Span, list[int]]:
    """Return the stored spans of an unfinished video, each with the numbers of its moments."""
    return {
        Span(*SPAN.unpack_from(key, len(video))): np.frombuffer(numbers, NUMBERS).tolist()
        for key, numbers in tables.items("spans", video)
    }


def file_counts(tables: Transaction) -> list[int]:
    """Return the number of files that hold each whole video. One with none is not searchable."""
    return [len(list(tables.items("paths", numbers[: ID.size]))) for _, numbers in tables.items("videos")]


def count_unfinished(tables: Transaction) -> int:
    """Return the number of videos of which only some spans are stored."""
    return len({key[: -SPAN.size] for key in tables.keys("spans")})


class Videos:
    """The whole videos of one snapshot, searchable or not. With none, it costs nothing."""

    def __init__(self, tables: Transaction) -> None:
        stored = [numbers for _, numbers in tables.items("videos")]
        self._counts = np.array(list(map(len, stored)), np.int64) // NUMBERS.itemsize
        self._starts = self._counts.cumsum() - self._counts
        self.moments: Numbers = np.frombuffer(b"".join(stored), NUMBERS).astype(np.int64)
        self.first_moments: Numbers = self.moments[self._starts]

    def extend[T: np.generic](self, column: NDArray[T]) -> NDArray[T]:
        """Give each moment the value of its video's first, in an array by number, and return the array."""
        column[self.moments] = np.repeat(column[self.first_moments], self._counts)
        return column

    def with_later_moments(self, numbers: Numbers) -> Numbers:
        """Return some numbers, and the other moments of each video whose first is among them."""
        if not (chosen := np.isin(self.first_moments, numbers)).any():
            return numbers
        return np.union1d(numbers, self.moments[np.repeat(chosen, self._counts)])

    def is_moment(self, number: int) -> bool:
        return number < len(self._rows) and bool(self._rows[number] >= 0)

    def moments_of(self, number: int) -> list[int]:
        """Return all the moments, in time order, of the video that has this one. A photo is alone."""
        if not self.is_moment(number):
            return [number]
        row = self._rows[number]
        return self.moments[self._starts[row] :][: self._counts[row]].tolist()

    def first_of(self, number: int) -> int:
        """Return the first moment of the video that has this one, or a photo's own number."""
        return int(self.first_moments[self._rows[number]]) if self.is_moment(number) else number

    @cached_property
    def _rows(self) -> NDArray[np.int32]:
        """By number, the position of its video among the videos, or -1."""
        rows = np.full(self.moments.max(initial=-1) + 1, -1, np.int32)
        rows[self.moments] = np.repeat(np.arange(len(self._counts)), self._counts)
        return rows
