"""Reads an index. Every method sees one snapshot, and none waits for a writer."""

import os
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import date
from itertools import takewhile
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from deixis.errors import DeixisError
from deixis.indexer.metadata.fields import Metadata
from deixis.indexer.sources import locations
from deixis.indexer.sources.locations import stored_path
from deixis.indexer.sources.root import Root, read_roots
from deixis.indexer.store.database import Database
from deixis.indexer.store.filters import Filters
from deixis.indexer.store.layout import CHUNK, CRC, FAILED, FILE, FORMAT, ID, PHOTO, SECOND
from deixis.indexer.store.photo_metadata import stored_metadata
from deixis.indexer.store.readahead import BulkReader
from deixis.indexer.store.transaction import Transaction
from deixis.indexer.store.unicode_paths import equivalent_paths
from deixis.indexer.store.videos import Videos, file_counts, first_moment, moment_digest, read_moment
from deixis.models.backbone.checkpoints import Backbones
from deixis.models.record import RECORD, REGION_PART, Records


@dataclass(frozen=True)
class Photo:
    """A photo, or a moment of a video, which has the video's paths, date and metadata."""

    id: str  # in hex: the SHA-256 of a photo's file, or a moment's `moment_digest`
    paths: tuple[str, ...]  # sorted; empty once the photo has left the results
    captured: date | None
    metadata: Metadata = field(default_factory=Metadata)  # merged from all of its files
    time: float | None = None  # a moment's seconds from the start of its video
    duration: float | None = None  # of that video
    video: str | None = None  # SHA-256 of that video's file, in hex

    @property
    def path(self) -> str:
        """The path to show. A copy that exists is preferred, since another may be on an unmounted disk."""
        first, *others = self.paths
        return next(filter(os.path.exists, self.paths), first) if others else first


class MediaCounts(NamedTuple):
    """How many photos and videos are searchable. Exact copies count once."""

    photos: int
    videos: int


@dataclass(frozen=True)
class Failure:
    path: str
    reason: str


class Store:
    """A thread-safe view of an index. All views in a process share one LMDB handle, so opening is cheap."""

    @classmethod
    def open(cls, folder: str | os.PathLike[str]) -> "Store":
        folder = Path(folder).absolute()
        try:
            return cls(folder, Database(folder))
        except (FileNotFoundError, NotADirectoryError):
            raise DeixisError(
                f"there is no index in {folder}. Make one with `deixis index FOLDER`."
            ) from None
        except OSError as error:
            raise DeixisError(f"cannot open the index in {folder}: {error.strerror}") from error

    def __init__(self, folder: Path, database: Database) -> None:
        self.folder = folder
        self.database = database
        version = self.meta("format")
        if version > FORMAT:
            raise DeixisError(
                f"the index in {folder} has format {version}, and this Deixis reads up to {FORMAT}. "
                "Upgrade Deixis."
            )
        self.id: str = self.meta("id")  # random, and kept by backups: ties derived files to their store
        self.backbones = Backbones.from_json(self.meta("backbones"))
        self._videos: tuple[int, Videos] | None = None  # as of a generation

    def meta(self, name: str) -> Any:
        return self.database.read(lambda tables: tables.meta(name))

    def require(self, backbones: Backbones) -> None:
        """Refuse models other than the index's own, since their features cannot be compared."""
        if backbones != self.backbones:
            raise DeixisError(
                f"the index in {self.folder} was made with {self.backbones}, and cannot take {backbones}. "
                "Leave the models unnamed to go on with its own, or use a new folder for --index."
            )

    @property
    def heads_version(self) -> str:
        """The version of the heads that made the stored categories, or "" while they are being refreshed."""
        return self.meta("heads")

    def generation(self) -> int:
        """Return a number that rises with each commit."""
        return self.database.generation()

    def count(self) -> int:
        """Return the number of searchable photos and videos. Exact copies count once."""
        return self.meta("live")

    def media_counts(self) -> MediaCounts:
        def read(tables: Transaction) -> MediaCounts:
            videos = sum(map(bool, file_counts(tables)))
            return MediaCounts(tables.meta("live") - videos, videos)

        return self.database.read(read)

    def videos(self) -> Videos:
        """Return which numbers are the moments of which video, as of the latest commit."""
        generation, cached = self.generation(), self._videos
        if cached is None or cached[0] != generation:
            self._videos = cached = generation, self.database.read(Videos)
        return cached[1]

    def end(self) -> int:
        """Return the number that the next new photo will get."""
        return self.meta("next_number")

    def records(self, numbers: Iterable[int] | NDArray[np.integer], cells: bool = True) -> Records:
        """Return a record for each number. That of a pruned photo is all zeros.

        The cells are zeros where they are yet to be computed, and everywhere if `cells` is off.
        """
        keys = [ID.pack(number) for number in numbers]
        records = np.zeros(len(keys), RECORD)
        target = records.view(np.uint8).data

        def fill(tables: BulkReader) -> None:
            for row, key in enumerate(keys):
                start = row * RECORD.itemsize
                middle = start + REGION_PART.itemsize
                if value := tables.get("records", key):
                    target[start:middle] = value
                if cells and (value := tables.get("cells", key)):
                    target[middle : start + RECORD.itemsize] = value[: -CRC.size]

        self.database.read_in_bulk(fill)
        return records

    def lacking_cells(self) -> NDArray[np.bool_]:
        """Return, by number, whether a photo is searchable and its cells are yet to be computed."""
        if self.database.read(lambda tables: tables.count("cells") == tables.count("photos")):
            return np.zeros(self.end(), bool)
        lacking = self.live()
        present = np.frombuffer(self.database.read(lambda tables: b"".join(tables.keys("cells"))), ">u4")
        lacking[present[present < len(lacking)]] = False
        return lacking

    def numbers(self, start: int = 0, stop: int = FAILED) -> NDArray[np.int64]:
        """Return the ascending numbers in `range(start, stop)` that have a record, searchable or not."""

        def read(tables: Transaction) -> bytes:
            keys, end = bytearray(), ID.pack(stop)
            for key, _ in takewhile(lambda item: item[0] < end, tables.items("photos", start=ID.pack(start))):
                keys += key
            return bytes(keys)

        return np.frombuffer(self.database.read(read), ">u4").astype(np.int64)

    def live(self) -> NDArray[np.bool_]:
        """Return, by number, whether each photo is searchable."""
        return self.matching(None)

    def matching(self, filters: Filters | None, later_moments: bool = True) -> NDArray[np.bool_]:
        """Return, by number, whether a photo is searchable and any of its copies passes the filters.

        Without `later_moments`, a video is stood for by its first moment alone.
        """
        filters = filters or Filters()

        def read(tables: Transaction) -> NDArray[np.bool_]:
            places = tables.places()
            mask = np.zeros(tables.meta("next_number"), bool)
            mask[places["number"][filters.select(places, tables)]] = True
            return Videos(tables).extend(mask) if later_moments else mask

        return self.database.read(read)

    def capture_times(self, later_moments: bool = True) -> NDArray[np.int64]:
        """Return, by number, when each searchable photo was taken, or 0 if that is unknown.

        A time is `day.toordinal() * 86400` plus the seconds since midnight, by the camera's clock.
        A moment has the time of its video, or without `later_moments` only the first has.
        """

        def read(tables: Transaction) -> NDArray[np.int64]:
            places, end = tables.places(), tables.meta("next_number")
            times = np.zeros(end + CHUNK, np.int64)
            times[places["number"]] = places["day"].astype(np.int64) * 86400
            for key, seconds in tables.items("times"):
                start = ID.unpack(key)[0] * CHUNK
                times[start : start + CHUNK] += np.frombuffer(seconds, SECOND)
            return Videos(tables).extend(times[:end]) if later_moments else times[:end]

        return self.database.read(read)

    def photos(self, numbers: Iterable[int] | NDArray[np.integer]) -> list[Photo]:
        wanted = list(map(int, numbers))
        return self.database.read(lambda tables: [_read_photo(tables, number) for number in wanted])

    def moment_times(self, numbers: Iterable[int]) -> list[tuple[str, float | None]]:
        """Return the id and the time of each moment, without the cost of reading its video's metadata."""
        wanted = list(numbers)
        found = self.database.read(lambda tables: [read_moment(tables, number) for number in wanted])
        return [(moment_digest(one.video, one.time).hex(), one.time) if one else ("", None) for one in found]

    def number_of_id(self, id: str) -> int | None:
        try:
            digest = bytes.fromhex(id)
        except ValueError:
            return None
        key = self.database.read(lambda tables: tables.get("hashes", digest)) if len(digest) == 32 else None
        return ID.unpack(key)[0] if key else None

    def number_of_path(self, path: str | os.PathLike[str]) -> int | None:
        """Return a file's number, or None if it is not indexed or has changed. An offline one keeps it.

        A video's number is that of its first moment.
        """

        def read(tables: Transaction) -> bytes | None:
            key = tables.file_key(stored_path(path))
            return key and tables.get("files", key)

        path = os.fspath(path)
        on_disk = locations.try_stat(path)
        if on_disk is None and not self.database.read(read):
            path = self.as_stored(path)
            on_disk = locations.try_stat(path)
        if not (value := self.database.read(read)):
            return None
        size, stamp, number = FILE.unpack_from(value)
        return number if number != FAILED and on_disk in (None, (size, stamp)) else None

    def equivalent_paths(self, path: str) -> list[str]:
        """Return every form of a typed path that the index has, or else the path itself."""
        found = self.database.read(lambda tables: equivalent_paths(tables, stored_path(path)))
        return [os.fsdecode(one) or "/" for one in found]

    def as_stored(self, path: str) -> str:
        """Return a typed path in the form that the index has, unless on disk it is something else."""
        stored = self.equivalent_paths(path)
        if stored_path(path) in map(stored_path, stored):
            return path
        with suppress(OSError):
            return stored[0] if Path(stored[0]).samefile(locations.absolute(path)) else path
        return path if os.path.lexists(locations.absolute(path)) else stored[0]

    def holds(self, path: str) -> bool:
        """Return whether the index knows this file, or any file under this folder."""
        return self.database.read(lambda tables: any(tables.files_under(stored_path(path))))

    def failures(self) -> list[Failure]:
        def read(tables: Transaction) -> list[tuple[bytes, bytes]]:
            return sorted((tables.path(key), reason) for key, reason in tables.items("failures"))

        return [Failure(os.fsdecode(path), os.fsdecode(reason)) for path, reason in self.database.read(read)]

    def roots(self) -> list[Root]:
        return self.database.read(read_roots)


def media_counts(stores: Iterable[Store]) -> MediaCounts:
    """Return the counts of several indexes together. What two of them hold counts twice."""
    each = [store.media_counts() for store in stores]
    return MediaCounts(sum(one.photos for one in each), sum(one.videos for one in each))


def _read_photo(tables: Transaction, number: int) -> Photo:
    key = ID.pack(number)
    if (value := tables.get("photos", key)) is None:
        return Photo("", (), None)
    digest, day, _ = PHOTO.unpack(value)
    moment = read_moment(tables, number)
    if moment and (first := first_moment(tables, moment.video)) is not None:
        number, key = first, ID.pack(first)
        day = PHOTO.unpack(tables.require("photos", key))[1]
    paths = sorted(tables.path(link[ID.size :]) for link, _ in tables.items("paths", key))
    return Photo(
        digest.hex(),
        tuple(map(os.fsdecode, paths)),
        date.fromordinal(day) if day else None,
        stored_metadata(tables, number),
        time=moment.time if moment else None,
        duration=moment.duration if moment else None,
        video=moment.video.hex() if moment else None,
    )
