"""One photo's regions: from an index that has them, or else from its pixels."""

import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING

from deixis.errors import DeixisError, UsageError
from deixis.indexer.sources.frames import read_frame, split_time
from deixis.indexer.sources.locations import absolute, read_photo
from deixis.indexer.store.layout import digest
from deixis.indexer.store.reader import Store
from deixis.indexer.video.formats import is_video
from deixis.models.backbone.checkpoints import Backbones
from deixis.models.heads import Heads
from deixis.models.record import Records

if TYPE_CHECKING:
    from deixis.indexer.decoding.decode import Picture
    from deixis.models.backbone.extractor import Extractor

_SAME_MOMENT = 0.051  # seconds, since a table shows times to a tenth


@dataclass(frozen=True)
class PhotoId:
    """An indexed photo, by a hit's `id`. Unlike a path, it never leads to a file being read."""

    id: str


@dataclass(frozen=True)
class PhotoBytes:
    """A photo's file, held in memory."""

    data: bytes = field(repr=False)

    def __str__(self) -> str:
        return "the photo"


type PhotoRef = str | os.PathLike[str] | PhotoId | PhotoBytes
"""A path may name a frame of a video, as in `clip.mp4#t=12.5`."""


class PhotoFeatures:
    def __init__(self, stores: Sequence[Store], backbones: Backbones, threads: int | None) -> None:
        self._stores, self._backbones, self._threads = stores, backbones, threads
        self._last: tuple[str, Records] | None = None  # lists ask about one photo several times running

    def of(self, photo: PhotoRef) -> Records:
        """Return the photo's record, as an array of one. Its categories may be stale."""
        if isinstance(photo, PhotoId):
            if (stored := self._by_id(photo.id)) is None:
                raise DeixisError("no indexed photo has this id")
            return stored
        if isinstance(photo, PhotoBytes):
            return self._by_content(photo, photo.data)
        path, time = split_time(os.fspath(photo))
        if is_video(path):
            return self._of_frame(path, time)
        for store in self._stores:
            if (number := store.number_of_path(photo)) is not None:
                return store.records([number])
        return self._by_content(photo, read_photo(absolute(os.fspath(photo))))

    def _of_frame(self, path: str, time: float | None) -> Records:
        """Return the record of a video's frame. The time may be left out if the video has only one moment."""
        for store in self._stores:
            if (first := store.number_of_path(path)) is None:
                continue
            numbers = store.videos().moments_of(first)
            if time is None and len(numbers) == 1:
                return store.records(numbers)
            for number, (_, stored) in zip(numbers, store.moment_times(numbers), strict=True):
                if time is not None and stored is not None and abs(stored - time) < _SAME_MOMENT:
                    return store.records([number])
        if time is None:
            raise UsageError(f"{path} is a video, so give a time in seconds too, as in {path}#t=1.5")
        return self._extract(path, lambda side: read_frame(absolute(path), time, side))

    def _by_content(self, photo: PhotoRef, data: bytes) -> Records:
        from deixis.indexer.decoding.decode import decode

        id, last = digest(data).hex(), self._last
        if last is None or last[0] != id:
            if (record := self._by_id(id)) is None:
                record = self._extract(photo, lambda side: decode(data, side))
            self._last = last = id, record
        return last[1].copy()

    def _by_id(self, id: str) -> Records | None:
        for store in self._stores:
            if (number := store.number_of_id(id)) is not None:
                return store.records([number])
        return None

    def _extract(self, photo: PhotoRef, read: Callable[[int], "Picture"]) -> Records:
        from deixis.indexer.decoding.decode import DecodeError

        try:
            picture = read(self._extractor.side)
        except DecodeError as error:
            raise DeixisError(f"cannot read {photo}: {error}") from error
        return self._extractor.extract([picture.pixels], [(picture.width, picture.height)])

    @cached_property
    def _extractor(self) -> "Extractor":
        from deixis.models.backbone.extractor import Extractor

        return Extractor(self._backbones, Heads(self._backbones.key), "cpu", self._threads or 0)
