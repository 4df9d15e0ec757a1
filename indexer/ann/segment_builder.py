"""Building one segment's files from the store, a few records at a time."""

import os
import uuid
import zlib
from collections.abc import Callable, Iterator

from deixis.indexer.ann.entries import KINDS, NUMBER, Numbers, table_rows
from deixis.indexer.ann.fastscan_file import serialise
from deixis.indexer.ann.inverted_file import InvertedFile
from deixis.indexer.ann.manifest import FOLDER, File, Segment
from deixis.indexer.store.permissions import create_file, create_folder
from deixis.indexer.store.reader import Store
from deixis.models.regions import Regions

_CHUNK = 512  # photos


def build_segment(store: Store, numbers: Numbers, advance: Callable[[int], object]) -> Segment:
    """The files are on disk when this returns, under names that no manifest lists yet."""
    name = uuid.uuid4().hex
    create_folder(store.folder / FOLDER, store.folder)
    inverted = {kind.name: InvertedFile(kind, store, numbers) for kind in KINDS}

    def table() -> Iterator[bytes]:
        """Fills the inverted files on its way, so that each record is read once."""
        yield numbers.astype(NUMBER).tobytes()
        for start in range(0, len(numbers), _CHUNK):
            chunk = numbers[start : start + _CHUNK]
            regions = Regions(store.records(chunk, cells=False))
            yield table_rows(regions).tobytes()
            for kind in KINDS:
                inverted[kind.name].add(regions, chunk)
            advance(len(chunk))

    files = {"table": _write(store, f"{name}.table", table())}
    for kind in KINDS:
        files[kind.name] = _write(store, f"{name}.{kind.name}", serialise(inverted.pop(kind.name).packed()))
    [last] = store.photos(numbers[-1:])
    return Segment(int(numbers[0]), int(numbers[-1]) + 1, len(numbers), last.id, files)


def _write(store: Store, name: str, blocks: Iterator[bytes]) -> File:
    """Through Python's own file, since FAISS can return normally from a full disk."""
    crc = 0
    with create_file(store.folder / FOLDER / name, store.folder).open("wb") as file:
        for block in blocks:
            crc = zlib.crc32(block, crc)
            file.write(block)
        file.flush()
        os.fsync(file)
        return File(name, file.tell(), crc)
