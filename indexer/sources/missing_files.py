"""Tells photos that were deleted from photos on a disk that is not mounted.

A missing file was deleted if each folder between it and its source is shown to be the folder that was
indexed. Any one of these shows it: the folder still holds an unchanged indexed file; it has the inode that
it had, and is no mount point; or most of its indexed files are there, renamed or touched. A folder that has
gone was deleted, unless it was a mount point. In doubt, the photos are out of reach.

Files that appear in a folder while it is out of reach are *strays*. They are indexed, but are no
evidence that the folder is back.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import replace
from functools import lru_cache
from typing import NamedTuple

from deixis.indexer.sources.folder_records import FolderRecord
from deixis.indexer.sources.listing import MOUNT_POINT, PREFIX, PendingFile
from deixis.indexer.sources.paths import ancestry

# Where desktops make a mount point when a disk arrives, and delete it when the disk leaves.
_AUTOMOUNTED = re.compile(r"(/Volumes|(/run)?/media(/[^/]+)?)/[^/]+")
_UNKNOWN = FolderRecord()


class MissingFile(NamedTuple):
    """An indexed file that a scan looked for and did not find."""

    path: str
    size: int
    key: bytes
    source: str


class MissingFileClassifier:
    """Collects what the scans see, and then classifies each missing file as deleted or out of reach."""

    def __init__(self, records: Mapping[str, FolderRecord], sources: Collection[str]) -> None:
        self.listed: dict[str, int] = {}  # the identity of each folder that a scan entered
        self.with_photos: set[str] = set()  # folders that hold a photo, at any depth
        self._records, self._sources = records, sources
        self._strays = {f"{place}/{name}": place for place, old in records.items() for name in old.strays}
        self._unchanged: Counter[str] = Counter()  # by folder, at any depth, without strays
        self._strays_seen: set[str] = set()  # the places that still hold one of their strays
        self.unreachable: dict[str, FolderRecord] = {}  # the new record of each folder that is out of reach

    def observe(self, folder: str, photos: Collection[str], unchanged: Collection[str]) -> None:
        """Note the names of the photos directly in a folder, and of those that are as they were indexed."""
        count = len(unchanged)
        if self._strays:
            self._strays_seen.update(self._strays.get(f"{folder}/{name}", "") for name in photos)
            count -= sum(f"{folder}/{name}" in self._strays for name in unchanged)
        for above in ancestry(folder) if photos else ():
            self.with_photos.add(above)
            self._unchanged[above] += count

    def classify(
        self, missing: Iterable[MissingFile], pending: Iterable[PendingFile]
    ) -> Iterator[tuple[MissingFile, str | None]]:
        """Yield each missing file with the folder that puts it out of reach, or None if it was deleted."""
        doubts = lru_cache(1024)(self._folders_in_doubt)
        cleared = self._mostly_there(
            ((file, doubts(file.path.rpartition("/")[0], file.source)) for file in missing), pending
        )
        vacated: set[str] = set()
        for file in missing:
            home = self._strays.get(file.path)
            in_doubt = doubts(file.path.rpartition("/")[0], file.source)
            place = next((folder for folder in in_doubt if folder not in cleared and folder != home), None)
            if place is not None:
                vacated.add(place)
            elif home is not None and self._records[home].strays_on_disk and home not in self._strays_seen:
                place = home  # two disks take turns at one mount point
            if place is not None and place not in self.unreachable:
                old = self._records.get(place, _UNKNOWN)
                self.unreachable[place] = replace(old, strays=list(old.strays))
            yield file, place
        for file in pending if vacated else ():
            place = next(filter(vacated.__contains__, ancestry(file.path)), None)
            if place is not None and file.path not in self._strays:
                self.unreachable[place].strays.append(file.path[len(place) + 1 :])
                self.unreachable[place].strays_on_disk |= self.listed.get(place) == MOUNT_POINT

    def _folders_in_doubt(self, folder: str, source: str) -> list[str]:
        """Return the folders from the source down to this one that may not be the ones that were indexed."""
        return [up for up in ancestry(folder) if len(up) >= len(source) and self._is_in_doubt(up)][::-1]

    def _is_in_doubt(self, folder: str) -> bool:
        was, now = self._records.get(folder, _UNKNOWN).identity, self.listed.get(folder)
        is_source = folder in self._sources
        if now is None:
            return was == MOUNT_POINT or (was is None and (is_source or bool(_AUTOMOUNTED.fullmatch(folder))))
        if (is_source and folder not in self.with_photos) or (was == MOUNT_POINT and now != MOUNT_POINT):
            return True
        if self._unchanged[folder]:
            return False
        return is_source if now == PREFIX else now == MOUNT_POINT or now != was

    def _mostly_there(
        self, missing: Iterable[tuple[MissingFile, list[str]]], pending: Iterable[PendingFile]
    ) -> set[str]:
        """Return the doubtful folders that hold most of their indexed files. Renamed ones match by size."""
        lost: dict[str, Counter[int]] = defaultdict(Counter)
        for file, folders in missing:
            for folder in filter(self.with_photos.__contains__, folders):
                lost[folder][file.size] += file.path not in self._strays
        found = Counter({folder: self._unchanged[folder] for folder in lost})
        for new in pending if lost else ():
            for folder in filter(lost.__contains__, () if new.path in self._strays else ancestry(new.path)):
                renamed = not new.indexed and lost[folder][new.size] > 0
                lost[folder][new.size] -= renamed
                found[folder] += renamed or new.indexed
        return {folder for folder, sizes in lost.items() if found[folder] > sizes.total()}
