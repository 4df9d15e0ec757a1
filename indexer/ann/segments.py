"""Keeps an index's FAISS files up to date with its store. The caller holds the write lock.

A segment covers a run of photo numbers and never changes. New photos get a segment of their own, which
absorbs the small ones before it, so the segments stay few and each photo is rebuilt only a few times.
"""

import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from operator import attrgetter

import numpy as np

from deixis.errors import DeixisError
from deixis.indexer.ann.build_placement import build
from deixis.indexer.ann.entries import Numbers
from deixis.indexer.ann.manifest import FOLDER, Manifest, Segment
from deixis.indexer.store.reader import Store

type Progress = Callable[[int, int], object]

SMALLEST = 256  # photos; fewer than this are quicker to scan than to index
LARGEST = 1 << 18  # photos; bounds a build's memory. A segment of half this size is never merged again.
_MERGE_RATIO = 4  # a segment is merged with what follows it, unless it is this many times larger


def publish(store: Store, progress: Progress | None = None) -> bool:
    """Build the segments that are new, missing or mostly pruned, and return whether there were any.

    FAISS is imported only if there is something to build.
    """
    manifest, faults = Manifest.inspect(store)
    keep = [segment for segment in manifest.segments if segment not in faults]
    if _pruned_count(store) != manifest.pruned:
        keep = [one for one in keep if 2 * len(store.numbers(one.start, one.stop)) > one.photos]
    return _update(store, manifest, keep, progress)


def drop_pruned(store: Store, progress: Progress | None = None) -> None:
    """Publish, and also rebuild every segment that still holds the features of a pruned photo."""
    manifest, faults = Manifest.inspect(store)
    whole = [one for one in manifest.segments if len(store.numbers(one.start, one.stop)) == one.photos]
    _update(store, manifest, [segment for segment in whole if segment not in faults], progress)


def rebuild(store: Store, progress: Progress | None = None) -> None:
    """Write all FAISS files anew from the store. Searches use each old one until its successor is ready."""
    _update(store, Manifest.read(store), [], progress)


def verify(store: Store) -> list[str]:
    """Read every byte of the FAISS files, and return what is wrong with them. This needs no lock."""
    manifest, faults = Manifest.inspect(
        store, lambda one, store: one.fault(store) or _checksum_fault(one, store)
    )
    return [manifest.fault] if manifest.fault else list(faults.values())


def _checksum_fault(segment: Segment, store: Store) -> str | None:
    for file in segment.files.values():
        crc = 0
        with suppress(OSError), (store.folder / FOLDER / file.name).open("rb") as stream:
            while block := stream.read(1 << 20):
                crc = zlib.crc32(block, crc)
        if crc != file.crc:
            return f"{FOLDER}/{file.name} fails its checksum"
    return None


def _update(store: Store, manifest: Manifest, keep: list[Segment], progress: Progress | None) -> bool:
    """Build segments for the photos outside `keep`. Each is published at once, so a crash loses only one."""
    pieces = list(_plan(store, keep))
    done, total = 0, sum(map(len, pieces))

    def advance(photos: int) -> None:
        nonlocal done
        done += photos
        if progress:
            progress(done, total)

    def switch(new: Manifest) -> Manifest:
        new.write(store)
        new.delete_unlisted(store)
        return new

    try:
        manifest.delete_unlisted(store)
        built = []
        for numbers in pieces:
            built.append(new := build(store, numbers, advance))
            others = [old for old in manifest.segments if old.stop <= new.start or old.start >= new.stop]
            manifest = switch(
                Manifest(tuple(sorted([*others, new], key=attrgetter("start"))), manifest.pruned)
            )
        final = tuple(segment for segment in manifest.segments if segment in keep + built)
        if manifest != Manifest() and manifest != (wanted := Manifest(final, _pruned_count(store))):
            switch(wanted)
    except OSError as error:
        with suppress(OSError):
            Manifest.read(store).delete_unlisted(store)
        raise DeixisError(
            f"cannot write the FAISS files in {store.folder / FOLDER}: {error.strerror}. The photos are "
            "committed and searchable, though more slowly. Make room and run the command again."
        ) from error
    return bool(pieces)


def _plan(store: Store, keep: Sequence[Segment]) -> Iterator[Numbers]:
    """Yield the photos of each segment to build: each gap in `keep`, with the small segments before it."""
    before, stop = list(keep), store.end()
    while True:
        numbers = store.numbers(before[-1].stop if before else 0, stop)
        if len(numbers) >= SMALLEST:
            while before and before[-1].photos < min(_MERGE_RATIO * len(numbers), LARGEST // 2):
                before.pop()
                numbers = store.numbers(before[-1].stop if before else 0, stop)
            yield from np.array_split(numbers, -(-len(numbers) // LARGEST))
        if not before:
            return
        stop = before.pop().start


def _pruned_count(store: Store) -> int:
    return store.database.read(lambda tables: tables.meta("next_number") - tables.count("photos"))
