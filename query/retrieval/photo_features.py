"""One photo's regions: from an index that has them, or else from its pixels."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, TypeAlias

from deixis.errors import DeixisError
from deixis.indexer.sources.locations import absolute, read_photo
from deixis.indexer.store.layout import digest
from deixis.indexer.store.reader import Store
from deixis.models.backbone.checkpoints import Backbones
from deixis.models.heads import Heads
from deixis.models.record import Records

if TYPE_CHECKING:
    from deixis.models.backbone.extractor import Extractor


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


PhotoRef: TypeAlias = str | os.PathLike[str] | PhotoId | PhotoBytes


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
        for store in self._stores:
            if (number := store.number_of_path(photo)) is not None:
                return store.records([number])
        return self._by_content(photo, read_photo(absolute(os.fspath(photo))))

    def _by_content(self, photo: PhotoRef, data: bytes) -> Records:
        id, last = digest(data).hex(), self._last
        if last is None or last[0] != id:
            stored = self._by_id(id)
            self._last = last = id, self._extract(photo, data) if stored is None else stored
        return last[1].copy()

    def _by_id(self, id: str) -> Records | None:
        for store in self._stores:
            if (number := store.number_of_id(id)) is not None:
                return store.records([number])
        return None

    def _extract(self, photo: PhotoRef, data: bytes) -> Records:
        from deixis.indexer.decoding.decode import DecodeError, decode

        try:
            picture = decode(data, self._extractor.side)
        except DecodeError as error:
            raise DeixisError(f"cannot read {photo}: {error}") from error
        return self._extractor.extract([picture.pixels], [(picture.width, picture.height)])

    @cached_property
    def _extractor(self) -> "Extractor":
        from deixis.models.backbone.extractor import Extractor

        return Extractor(self._backbones, Heads(self._backbones.key), "cpu", self._threads or 0)
