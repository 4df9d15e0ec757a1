"""Keeping an index's FAISS files up to date with its store. The caller holds the write lock.

A segment covers a run of photo numbers and never changes. New photos get a segment of their own, which
takes in the small ones before it, so the segments stay few and a photo is built only a few times over.
"""

import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from typing import TypeAlias

import numpy as np

from deixis.errors import DeixisError
from deixis.indexer.ann.entries import Numbers
from deixis.indexer.ann.manifest import FOLDER, File, Manifest, Segment
from deixis.indexer.store.reader import Store

Progress: TypeAlias = Callable[[int, int], object]

SMALLEST = 256  # photos: fewer are quicker to scan
LARGEST = 1 << 18  # bounds a build's memory. A segment of half this size is never merged again.
_RATIO = 4  # a segment is merged with what follows it, unless it is this many times larger


def publish(store: Store, progress: Progress | None = None) -> bool:
    """Build what is new, missing or mostly pruned, and tell if there was any. Else no FAISS is loaded."""
    manifest, faults = Manifest.inspect(store)
    keep = [segment for segment in manifest.segments if segment not in faults]
    if _pruned(store) != manifest.pruned:
        keep = [one for one in keep if 2 * len(_numbers(store, one.start, one.stop)) > one.photos]
    return _update(store, manifest, keep, progress)


def drop_pruned(store: Store, progress: Progress | None = None) -> None:
    """Publish, and build again every segment that still holds the features of a pruned photo."""
    manifest, faults = Manifest.inspect(store)
    whole = [one for one in manifest.segments if len(_numbers(store, one.start, one.stop)) == one.photos]
    _update(store, manifest, [segment for segment in whole if segment not in faults], progress)


def rebuild(store: Store, progress: Progress | None = None) -> None:
    """Write all FAISS files anew from the store. Searches use each old one until its successor is ready."""
    _update(store, Manifest.read(store), [], progress)


def verify(store: Store) -> list[str]:
    """What is wrong with the FAISS files, by reading every byte. It needs no lock."""
    manifest, faults = Manifest.inspect(store, lambda one, store: one.fault(store) or _altered(one, store))
    return [manifest.fault] if manifest.fault else list(faults.values())


def _altered(segment: Segment, store: Store) -> str | None:
    for file in segment.files.values():
        if _crc(store, file) != file.crc:
            return f"{FOLDER}/{file.name} fails its checksum"
    return None


def _crc(store: Store, file: File) -> int | None:
    with suppress(OSError), (store.folder / FOLDER / file.name).open("rb") as stream:
        crc = 0
        for block in iter(partial(stream.read, 1 << 20), b""):
            crc = zlib.crc32(block, crc)
        return crc
    return None


def _update(store: Store, manifest: Manifest, keep: list[Segment], progress: Progress | None) -> bool:
    """Cover what `keep` does not. Each segment is published as it is finished, so a crash costs only one."""
    pieces = list(_plan(store, keep))
    done, total = 0, sum(map(len, pieces))

    def advance(photos: int) -> None:
        nonlocal done
        done += photos
        if progress:
            progress(done, total)

    def switch(new: Manifest) -> Manifest:
        new.write(store)
        new.sweep(store)
        return new

    try:
        manifest.sweep(store)
        built = []
        for numbers in pieces:
            from deixis.indexer.ann.segment_builder import build_segment

            built.append(new := build_segment(store, numbers, advance))
            others = [old for old in manifest.segments if old.stop <= new.start or old.start >= new.stop]
            manifest = switch(Manifest(tuple(sorted([*others, new], key=_start)), manifest.pruned))
        final = tuple(segment for segment in manifest.segments if segment in keep + built)
        if manifest != Manifest() and manifest != (wanted := Manifest(final, _pruned(store))):
            switch(wanted)
    except OSError as error:
        with suppress(OSError):
            Manifest.read(store).sweep(store)
        raise DeixisError(
            f"cannot write the FAISS files in {store.folder / FOLDER}: {error.strerror}. The photos are "
            "committed and searchable, though more slowly. Make room and run the command again."
        ) from error
    return bool(pieces)


def _plan(store: Store, keep: Sequence[Segment]) -> Iterator[Numbers]:
    """The photos of each segment to build: the gaps between those kept, with the small ones before a gap."""
    before, stop = list(keep), store.end()
    while True:
        numbers = _numbers(store, before[-1].stop if before else 0, stop)
        if len(numbers) >= SMALLEST:
            while before and before[-1].photos < min(_RATIO * len(numbers), LARGEST // 2):
                before.pop()
                numbers = _numbers(store, before[-1].stop if before else 0, stop)
            yield from np.array_split(numbers, -(-len(numbers) // LARGEST))
        if not before:
            return
        stop = before.pop().start


def _numbers(store: Store, start: int, stop: int) -> Numbers:
    """Those that have a record. Read in blocks, since a wide gap may hold none."""
    blocks = [np.empty(0, np.int64)]
    while start < stop and len(block := store.numbers(start, min(stop - start, 4096))):
        blocks.append(block[block < stop])
        start = int(block[-1]) + 1
    return np.concatenate(blocks)


def _pruned(store: Store) -> int:
    return store.database.read(lambda tables: tables.meta("next_number") - tables.count("photos"))


def _start(segment: Segment) -> int:
    return segment.start
