"""Comparing the sources with the store: which files to read, which are gone, and which are only out of reach.

Planning opens no photo and changes nothing. It holds one folder's names in memory at a time.
"""

import os
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from itertools import groupby
from typing import NamedTuple

from deixis.errors import DeixisError
from deixis.indexer.sources import locations
from deixis.indexer.sources.locations import stored_path
from deixis.indexer.sources.root import Root
from deixis.indexer.sources.scan import Scan
from deixis.indexer.sources.spool import Spool
from deixis.indexer.store.layout import FAILED, FILE, file_name, folder_key, within
from deixis.indexer.store.reader import Store
from deixis.indexer.store.transaction import Transaction

_EMPTY = "it holds no photos now"


class Pending(NamedTuple):
    """A file to read."""

    path: str
    size: int
    stamp: int
    indexed: bool  # it is searchable now, at this same size
    unchanged: bool = False  # it is read only because its photo lacks cells


@dataclass(frozen=True)
class Unavailable:
    """A source, or part of one, that could not be looked into."""

    path: str
    reason: str
    whole_source: bool = False


@dataclass
class Plan:
    pending: Spool[Pending] = field(default_factory=Spool)
    without_cells: Spool[Pending] = field(default_factory=Spool)  # an unchanged file for each such photo
    gone: Spool[bytes] = field(default_factory=Spool)  # keys of files that were deleted
    kept: Spool[bytes] = field(default_factory=Spool)  # keys of files that are out of reach
    unchanged: int = 0
    known_failures: int = 0
    unavailable: list[Unavailable] = field(default_factory=list)
    roots: dict[str, Root] = field(default_factory=dict)


def require_reachable(scans: Sequence[Scan], store: Store | None) -> None:
    """A source that cannot be reached is an error, unless the index has photos from it."""
    for scan in scans:
        if scan.error and not (store and store.holds(scan.root)):
            raise DeixisError(f"cannot index {scan.root}: {scan.error}")


def make_plan(
    scans: Sequence[Scan], store: Store | None, retry_failed: bool, progress: Callable[[int], object]
) -> Plan:
    planner = _Planner(store, retry_failed, progress)
    # Innermost first: where sources overlap, a file belongs to the first that holds it.
    for _, scan in sorted({_target(scan): scan for scan in scans}.items(), reverse=True):
        planner.add(scan)
    return planner.plan


def _target(scan: Scan) -> bytes:
    return stored_path(scan.root) + (b"/" + scan.only if scan.only else b"")


def _parents(path: bytes) -> Iterator[bytes]:
    """The path itself, and each folder above it."""
    while path:
        yield path
        path = path.rpartition(b"/")[0]


class _Planner:
    def __init__(self, store: Store | None, retry_failed: bool, progress: Callable[[int], object]) -> None:
        self.plan = Plan()
        self._store, self._retry_failed, self._progress = store, retry_failed, progress
        self._roots = [stored_path(root.path) for root in store.roots()] if store else []
        self._done_folders: set[bytes] = set()
        self._done_files: set[bytes] = set()
        self._lacking_cells = store.lacking_cells() if store else []
        self._count = 0

    def add(self, scan: Scan) -> None:
        top = stored_path(scan.root)
        if scan.only:
            self._compare(_target(scan), *next(iter(scan))[1:], self._file(_target(scan)))
            self._done_files.add(_target(scan))
            if not any(within(top, root) for root in self._roots):
                self.plan.roots.setdefault(scan.root, Root(scan.root))
            return
        unseen: Spool[tuple[bytes, bytes]] = Spool()  # path and key
        visited = self._walk(scan, top, unseen)
        for folder in self._folders(top):
            if folder not in visited and not self._claimed(folder):
                for name, (key, _) in self._files(folder).items():
                    unseen.append((folder + b"/" + name, key))
        if scan.error and (single := self._file(top)):
            unseen.append((top, single[0]))

        cause = scan.unreadable.get(b"") or (None if visited or not unseen else _EMPTY)
        inner = {} if cause else self._passed_over(top, visited)
        emptied = set()
        for path, key in unseen:
            root = next(filter(inner.__contains__, _parents(path)), None)
            if path in self._done_files or (root and inner[root]):
                continue
            deleted = not cause and not root and scan.covers(path[len(top) + 1 :])
            (self.plan.gone if deleted else self.plan.kept).append(key)
            emptied.add(root)
        self.plan.unavailable += (Unavailable(os.fsdecode(root), _EMPTY) for root in inner if root in emptied)
        if cause:
            self.plan.unavailable.append(Unavailable(scan.root, cause, whole_source=True))
        for relative, reason in scan.unreadable.items():
            if relative:
                self.plan.unavailable.append(Unavailable(locations.join(scan.root, relative), reason))
        now = datetime.now(UTC).isoformat(timespec="seconds")
        self.plan.roots[scan.root] = Root(scan.root, now, cause, dict(scan.unsupported))
        self._done_folders.add(top)

    def _walk(self, scan: Scan, top: bytes, unseen: Spool[tuple[bytes, bytes]]) -> set[bytes]:
        """Compare each file found, and return the folders that held any."""
        visited = set()
        for relative, found in groupby(scan, lambda file: file[0][: file[0].rfind(b"/") + 1]):
            prefix = top + b"/" + relative
            visited.add(prefix[:-1])
            if self._claimed(prefix[:-1]):
                continue
            known = self._files(prefix[:-1])
            for path, size, stamp in found:
                name = path[len(relative) :]
                if prefix + name not in self._done_files:
                    self._compare(prefix + name, size, stamp, known.pop(name, None))
            for name, (key, _) in known.items():
                unseen.append((prefix + name, key))
            self._progress(self._count)
        return visited

    def _passed_over(self, top: bytes, visited: set[bytes]) -> dict[bytes, bool]:
        """Other roots inside a source, in which its scan found nothing, and whether each does hold photos.

        One that does is hidden, and is left to its own scans. One that does not may be an empty mount point.
        """
        inner = [root for root in self._roots if root != top and within(root, top)]
        entered = {parent for folder in visited for parent in _parents(folder)} if inner else set()
        scans = {root: Scan(os.fsdecode(root)) for root in inner if root not in entered}
        return {root: any(scan) for root, scan in scans.items() if not scan.error}

    def _compare(self, path: bytes, size: int, stamp: int, known: tuple[bytes, bytes] | None) -> None:
        self._count += 1
        old_size, old_stamp, number = FILE.unpack_from(known[1]) if known else (-1, -1, FAILED)
        if old_size != size or old_stamp != stamp or (number == FAILED and self._retry_failed):
            indexed = number != FAILED and old_size == size
            self.plan.pending.append(Pending(os.fsdecode(path), size, stamp, indexed))
        elif number == FAILED:
            self.plan.known_failures += 1
        else:
            self.plan.unchanged += 1
            if number < len(self._lacking_cells) and self._lacking_cells[number]:
                self._lacking_cells[number] = False
                self.plan.without_cells.append(Pending(os.fsdecode(path), size, stamp, True, unchanged=True))

    def _claimed(self, folder: bytes) -> bool:
        return bool(self._done_folders) and not self._done_folders.isdisjoint(_parents(folder))

    def _folders(self, top: bytes) -> list[bytes]:
        if not self._store:
            return []
        return self._store.database.read(lambda tables: [path for _, path in tables.folders_under(top)])

    def _files(self, folder: bytes) -> dict[bytes, tuple[bytes, bytes]]:
        """By name, the key and value of each file that the store has directly in a folder."""

        def read(tables: Transaction) -> dict[bytes, tuple[bytes, bytes]]:
            folder_id = tables.get("folder_ids", folder_key(folder))
            return {file_name(*item): item for item in tables.items("files", folder_id)} if folder_id else {}

        return self._store.database.read(read) if self._store else {}

    def _file(self, path: bytes) -> tuple[bytes, bytes] | None:
        def read(tables: Transaction) -> tuple[bytes, bytes] | None:
            key = tables.file_key(path)
            value = key and tables.get("files", key)
            return (key, value) if key and value else None

        return self._store.database.read(read) if self._store else None
