"""The changes of one write transaction, made so that the tables always agree with each other."""

import json
import os
import zlib
from collections import Counter, defaultdict
from dataclasses import asdict, dataclass
from datetime import date
from itertools import chain
from typing import NamedTuple

import numpy as np

from deixis.indexer.metadata.fields import Metadata
from deixis.indexer.sources.locations import stored_path
from deixis.indexer.sources.root import Root
from deixis.indexer.store.layout import (
    BY_NUMBER,
    CHUNK,
    CRC,
    FAILED,
    FILE,
    ID,
    KEY_PREFIX,
    METADATA,
    MOMENT,
    NO_SIDECARS,
    NUMBERS,
    PHOTO,
    PLACE,
    SECOND,
    SIZE,
    SPAN,
    UNREAD_SIDECARS,
    folder_key,
    shorten,
    with_crc,
)
from deixis.indexer.store.photo_metadata import Derived, derive
from deixis.indexer.store.postings import PostingChanges
from deixis.indexer.store.transaction import Transaction
from deixis.indexer.store.videos import Span, first_moment, moment_digest, read_moment, read_spans
from deixis.models.record import RECORD, REGION_PART


@dataclass(frozen=True, slots=True)
class FileResult:
    """The result of indexing one file: new features, a content that the store already has, or a failure."""

    path: str  # absolute, or s3://
    digest: bytes = b""  # SHA-256 of the file
    record: bytes | None = None  # one RECORD; needed unless the digest is known
    captured: date | None = None
    size: int = 0
    stamp: int = 0  # changes when the file does
    failure: str | None = None
    cells: bytes | None = None  # one CELL_PART, for a known digest that lacks it
    pixels: bytes | None = None  # SHA-256 of the decoded picture, if it was decoded
    metadata: Metadata | None = None  # None keeps what is stored, if the content is the same
    sidecars: int = NO_SIDECARS  # their stamp, or UNREAD_SIDECARS if one could not be read
    is_video: bool = False  # if so it has no record, and all of its spans must have been stored


class MomentResult(NamedTuple):
    time: float
    record: bytes  # one RECORD
    pixels: bytes  # SHA-256 of the decoded picture


@dataclass(frozen=True)
class SpanResult:
    """The moments of one span of a video. There may be none."""

    video: bytes  # SHA-256 of the file
    duration: float  # of the video
    span: Span
    moments: list[MomentResult]


class Edit:
    """Changes to the tables. Call `finish` last, to write the counters and the filters' columns once."""

    def __init__(self, tables: Transaction) -> None:
        self.tables = tables
        self._counters: dict[str, int] = {
            name: tables.meta(name) for name in ("next_number", "next_folder", "live")
        }
        self._folder_ids: dict[bytes, bytes] = {}
        # For each chunk of `places`, how many of each row to add or remove.
        self._place_changes: dict[int, Counter[tuple[int, int, int]]] = defaultdict(Counter)
        self._shrunk_folders: set[bytes] = set()  # folders that lost a file
        self._derived_before: dict[int, Derived] = {}  # of the photos whose metadata may have changed

    def put(self, result: FileResult) -> None:
        """Record a file. Doing so twice is the same as once."""
        folder, _, name = os.fsencode(result.path).rpartition(b"/")
        key = self._folder_id(folder) + shorten(name)
        before, old_metadata = self.tables.get("files", key), self.tables.get("metadata", key)
        self.remove(key)
        if result.failure is not None:
            number = FAILED
            self.tables.put("failures", key, os.fsencode(result.failure))
        else:
            number = self._finish_video(result.digest) if result.is_video else self._number(result)
            self._put_cells(number, result.cells or b"")
            if result.pixels:
                self._put_pixels(number, result.pixels)
            is_same_photo = before and FILE.unpack_from(before)[2] == number
            self._put_metadata(number, key, result, old_metadata if is_same_photo else None)
            self.tables.put("paths", ID.pack(number) + key, b"")
            self._change_place(number, key, +1)
        long_name = name if len(name) > KEY_PREFIX else b""
        self.tables.put("files", key, FILE.pack(result.size, result.stamp, number) + long_name)

    def put_span(self, result: SpanResult) -> None:
        """Store a span's moments. They are not searchable until a file of the video is `put`."""
        numbers = []
        for time, record, pixels in result.moments:
            numbers.append(number := self._number(FileResult("", moment_digest(result.video, time), record)))
            self._put_pixels(number, pixels)
            self.tables.put("moments", ID.pack(number), MOMENT.pack(result.video, time, result.duration))
        self.tables.put("spans", result.video + SPAN.pack(*result.span), np.array(numbers, NUMBERS).tobytes())

    def remove(self, key: bytes) -> None:
        """Forget a file and its metadata, and keep its features."""
        if (value := self.tables.get("files", key)) is None:
            return
        number = FILE.unpack_from(value)[2]
        if self.tables.get("metadata", key):
            self._before_metadata_changes(number)
            self.tables.delete("metadata", key)
        self.tables.delete("files", key)
        self._shrunk_folders.add(key[: ID.size])
        if number == FAILED:
            self.tables.delete("failures", key)
        else:
            self.tables.delete("paths", ID.pack(number) + key)
            self._change_place(number, key, -1)

    def drop(self, number: int) -> None:
        """Forget a photo's features, and every file that holds it. A moment takes its whole video along."""
        if moment := read_moment(self.tables, number):
            finished = np.frombuffer(self.tables.get("videos", moment.video) or b"", NUMBERS).tolist()
            self.tables.delete("videos", moment.video)
            for each in {number, *finished, *self._take_spans(moment.video)}:
                self._drop_one(each)
        elif self.tables.get("photos", ID.pack(number)):  # or else it went with its video
            self._drop_one(number)

    def _drop_one(self, number: int) -> None:
        key = ID.pack(number)
        for link, _ in list(self.tables.items("paths", key)):
            self.remove(link[ID.size :])
        self.tables.delete("hashes", self._photo(number)[0])
        if (pixels := self.tables.get("pixels", key)) and self.tables.get("pixel_hashes", pixels) == key:
            self.tables.delete("pixel_hashes", pixels)
        for table in BY_NUMBER:
            self.tables.delete(table, key)

    def drop_cells(self, number: int) -> None:
        """Forget a photo's cells. It stays searchable, and the next run computes them again.

        Cells cannot be computed apart for a moment, so its video is dropped.
        """
        if read_moment(self.tables, number):
            self.drop(number)
        self.tables.delete("cells", ID.pack(number))

    def set_regions(self, number: int, record: bytes) -> None:
        """Replace a photo's REGION_PART with that of a record, and leave its cells."""
        digest, day, _ = self._photo(number)
        self._put_photo(number, digest, day, record)

    def set_root(self, root: Root) -> None:
        self.tables.put("roots", folder_key(stored_path(root.path)), json.dumps(asdict(root)).encode())

    def remove_root(self, path: str) -> None:
        self.tables.delete("roots", folder_key(stored_path(path)))

    def finish(self) -> None:
        self._update_derived()
        for chunk, changes in self._place_changes.items():
            before = np.frombuffer(self.tables.get("places", ID.pack(chunk)) or b"", PLACE)
            changes.update(before.tolist())
            after = np.array(list(changes.elements()), PLACE)
            self.tables.put("places", ID.pack(chunk), after.tobytes())
            self._counters["live"] += len(np.unique(after["number"])) - len(np.unique(before["number"]))
        for folder_id in self._shrunk_folders:
            if not any(self.tables.items("files", folder_id)):
                self.tables.delete("folder_ids", folder_key(self.tables.require("folders", folder_id)))
                self.tables.delete("folders", folder_id)
        for name, value in self._counters.items():
            self.tables.set_meta(name, value)

    def _next(self, counter: str) -> int:
        self._counters[counter] += 1
        return self._counters[counter] - 1

    def _folder_id(self, folder: bytes) -> bytes:
        if folder not in self._folder_ids:
            folder_id = self.tables.get("folder_ids", folder_key(folder))
            if folder_id is None:
                folder_id = ID.pack(self._next("next_folder"))
                self.tables.put("folder_ids", folder_key(folder), folder_id)
                self.tables.put("folders", folder_id, folder)
            self._folder_ids[folder] = folder_id
        return self._folder_ids[folder]

    def _number(self, result: FileResult) -> int:
        if known := self.tables.get("hashes", result.digest):
            return ID.unpack(known)[0]
        if result.record is None or len(result.record) != RECORD.itemsize:
            raise ValueError(f"{result.path} is new to the store, and needs a record")
        number = self._next("next_number")
        self.tables.put("hashes", result.digest, ID.pack(number))
        self._put_photo(
            number, result.digest, result.captured.toordinal() if result.captured else 0, result.record
        )
        self._put_cells(number, result.record[REGION_PART.itemsize :])
        return number

    def _finish_video(self, video: bytes) -> int:
        """Join a video's spans, unless that has been done, and return the number of its first moment."""
        if (first := first_moment(self.tables, video)) is not None:
            return first
        numbers = sorted(self._take_spans(video), key=lambda number: read_moment(self.tables, number) or ())
        self.tables.put("videos", video, np.array(numbers, NUMBERS).tobytes())
        return numbers[0]

    def _take_spans(self, video: bytes) -> set[int]:
        """Forget the spans of an unfinished video, and return the numbers of their moments."""
        spans = read_spans(self.tables, video)
        for span in spans:
            self.tables.delete("spans", video + SPAN.pack(*span))
        return set(chain.from_iterable(spans.values()))

    def _photo(self, number: int) -> tuple[bytes, int, int]:
        return PHOTO.unpack(self.tables.require("photos", ID.pack(number)))

    def _put_photo(self, number: int, digest: bytes, day: int, record: bytes) -> None:
        regions = record[: REGION_PART.itemsize]
        self.tables.put("photos", ID.pack(number), PHOTO.pack(digest, day, zlib.crc32(regions)))
        self.tables.put("records", ID.pack(number), regions)

    def _put_cells(self, number: int, cells: bytes) -> None:
        if any(cells):  # all zeros stands for cells that are yet to be computed
            self.tables.put("cells", ID.pack(number), with_crc(cells))

    def _put_pixels(self, number: int, pixels: bytes) -> None:
        self.tables.put("pixels", ID.pack(number), pixels)
        self.tables.put("pixel_hashes", pixels, ID.pack(number))

    def _put_metadata(self, number: int, key: bytes, result: FileResult, old: bytes | None) -> None:
        """Store a file's metadata. While a sidecar cannot be read, what it said before is kept."""
        if result.metadata is None:
            entry = old
        else:
            content = result.metadata.to_json()
            if old and result.sidecars == UNREAD_SIDECARS:
                content = old[METADATA.size : -CRC.size]
            size = SIZE.unpack_from(self.tables.require("records", ID.pack(number)))
            entry = with_crc(METADATA.pack(result.sidecars, *size) + content)
        if entry:
            self._before_metadata_changes(number)
            self.tables.put("metadata", key, entry)

    def _before_metadata_changes(self, number: int) -> None:
        if number not in self._derived_before:
            self._derived_before[number] = derive(self.tables, number)

    def _update_derived(self) -> None:
        """Bring the inverted index, the days and the times into line with the changed metadata."""
        postings, seconds = PostingChanges(), defaultdict[int, dict[int, int]](dict)
        for number, before in self._derived_before.items():
            after = derive(self.tables, number)
            postings.replace(number, before.terms, after.terms)
            if after.second != before.second:
                seconds[number // CHUNK][number % CHUNK] = after.second
            if after.day is not None:
                self._set_day(number, after.day)
        postings.write(self.tables)
        for chunk, changed in seconds.items():
            stored = self.tables.get("times", ID.pack(chunk))
            column = np.frombuffer(stored, SECOND).copy() if stored else np.zeros(CHUNK, SECOND)
            column[list(changed)] = list(changed.values())
            self.tables.put("times", ID.pack(chunk), column.tobytes())

    def _set_day(self, number: int, day: int) -> None:
        digest, old_day, crc = self._photo(number)
        if day == old_day:
            return
        keys = [link[ID.size :] for link, _ in self.tables.items("paths", ID.pack(number))]
        for key in keys:
            self._change_place(number, key, -1)
        self.tables.put("photos", ID.pack(number), PHOTO.pack(digest, day, crc))
        for key in keys:
            self._change_place(number, key, +1)

    def _change_place(self, number: int, key: bytes, change: int) -> None:
        self._place_changes[number // CHUNK][number, ID.unpack_from(key)[0], self._photo(number)[1]] += change
