"""Builds one segment's files from the store, a few records at a time."""

import os
import uuid
import zlib
from collections.abc import Callable, Iterator
from pathlib import Path

from deixis.indexer.ann.entries import ENTRY_TYPES, NUMBER, Numbers, table_rows
from deixis.indexer.ann.fastscan_file import serialise
from deixis.indexer.ann.inverted_file import InvertedFile, gpu_resources
from deixis.indexer.ann.manifest import FOLDER, Segment, SegmentFile
from deixis.indexer.store.permissions import create_file, create_folder
from deixis.indexer.store.reader import Store
from deixis.models.regions import Regions

_CHUNK = 512  # photos


def open_and_build(folder: Path, numbers: Numbers, advance: Callable[[int], object], gpu: bool) -> Segment:
    """Do what `build_segment` does, in a process that does not have the store open."""
    return build_segment(Store.open(folder), numbers, advance, gpu)


def build_segment(store: Store, numbers: Numbers, advance: Callable[[int], object], gpu: bool) -> Segment:
    """Write the files for these photos to disk, under names that no manifest lists yet.

    With `gpu`, a GPU is used if FAISS was built for CUDA and finds one.
    """
    resources = gpu_resources() if gpu else None
    name = uuid.uuid4().hex
    create_folder(store.folder / FOLDER, store.folder)
    inverted = {
        entry_type.name: InvertedFile(entry_type, store, numbers, resources) for entry_type in ENTRY_TYPES
    }

    def table() -> Iterator[bytes]:
        """Yield the table's bytes. This also fills the inverted files, so that each record is read once."""
        yield numbers.astype(NUMBER).tobytes()
        for start in range(0, len(numbers), _CHUNK):
            chunk = numbers[start : start + _CHUNK]
            regions = Regions(store.records(chunk, cells=False))
            yield table_rows(regions).tobytes()
            for entry_type in ENTRY_TYPES:
                inverted[entry_type.name].add(regions, chunk)
            advance(len(chunk))

    files = {"table": _write(store, f"{name}.table", table())}
    for entry_type in ENTRY_TYPES:
        files[entry_type.name] = _write(
            store, f"{name}.{entry_type.name}", serialise(inverted.pop(entry_type.name).fast_scan())
        )
    [last] = store.photos(numbers[-1:])
    return Segment(int(numbers[0]), int(numbers[-1]) + 1, len(numbers), last.id, files)


def _write(store: Store, name: str, blocks: Iterator[bytes]) -> SegmentFile:
    """Write and sync a file. FAISS's own writer is not used, since it can ignore a full disk."""
    crc = 0
    with create_file(store.folder / FOLDER / name, store.folder).open("wb") as file:
        for block in blocks:
            crc = zlib.crc32(block, crc)
            file.write(block)
        file.flush()
        os.fsync(file)
        return SegmentFile(name, file.tell(), crc)
