"""Reads a whole store to check that its records are intact and its tables agree."""

import struct
import zlib
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import chain, groupby, islice

import numpy as np

from deixis.indexer.sources.root import read_roots
from deixis.indexer.store.layout import (
    CHUNK,
    CRC,
    FAILED,
    FILE,
    ID,
    NUMBERS,
    PHOTO,
    PLACE,
    SECOND,
    Table,
    folder_key,
    with_crc,
)
from deixis.indexer.store.photo_metadata import derive
from deixis.indexer.store.postings import every_posting, listed_count
from deixis.indexer.store.readahead import BulkReader
from deixis.indexer.store.reader import Store
from deixis.indexer.store.transaction import Transaction
from deixis.indexer.store.videos import moment_digest, read_moment

_MAX_PROBLEMS = 20  # more are not worth listing


@dataclass(frozen=True)
class Audit:
    corrupt: list[int]  # photos whose features fail their checksum: they can be dropped and computed again
    problems: list[str]  # damage to the tables themselves
    corrupt_cells: list[int] = field(default_factory=list)  # photos of which only the cells fail it
    corrupt_metadata: bool = False  # it can be dropped and read again


def audit(store: Store) -> Audit:
    """Return the damage in the features, and in one snapshot of the tables. A writer may go on meanwhile."""

    def check_tables(tables: Transaction) -> tuple[list[str], bool]:
        problems = list(islice(_disagreements(tables), _MAX_PROBLEMS))
        return problems, not problems and not _metadata_is_sound(tables)

    try:
        with store.database.long_reads():
            corrupt, corrupt_cells = store.database.read_in_bulk(_corrupt_features)
            problems, corrupt_metadata = store.database.read(check_tables)
    except (struct.error, ValueError, TypeError) as error:
        return Audit([], [f"an entry is malformed ({error})"])
    return Audit(corrupt, problems, corrupt_cells, corrupt_metadata)


def _corrupt_features(tables: BulkReader) -> tuple[list[int], list[int]]:
    """Return the photos whose records fail their checksum, and those of which only the cells do.

    A photo's record and cells lie side by side in the file, so one pass reads both.
    """
    records, cells = [], []
    for key, photo in tables.items("photos"):
        if zlib.crc32(tables.get("records", key) or b"") != PHOTO.unpack(photo)[2]:
            records.append(ID.unpack(key)[0])
        elif (value := tables.get("cells", key)) is not None and (
            with_crc(bytes(value[: -CRC.size])) != bytes(value)
        ):
            cells.append(ID.unpack(key)[0])
    return records, cells


def _metadata_is_sound(tables: Transaction) -> bool:
    """Return whether each entry passes its checksum, and the inverted index and the times agree with them.

    Each posting adds its hash to a sum on either side, so memory stays flat.
    """
    for key, entry in tables.items("metadata"):
        if with_crc(entry[: -CRC.size]) != entry or tables.get("files", key) is None:
            return False
    balance = 0
    for key in tables.keys("photos"):
        number = ID.unpack(key)[0]
        derived, times = derive(tables, number), tables.get("times", ID.pack(number // CHUNK))
        if derived.second != (np.frombuffer(times, SECOND)[number % CHUNK] if times else 0):
            return False
        balance += sum(hash((term, number)) for term in derived.terms)
    listed = 0
    for term, blocks in groupby(every_posting(tables), lambda block: block[0]):
        numbers = np.concatenate([block for _, block in blocks]).tolist()
        balance -= sum(hash((term, number)) for number in numbers)
        if (count := listed_count(tables, term)) not in (None, len(numbers)):
            return False
        listed += count is not None
    return balance == 0 and listed == tables.count("terms")


def _disagreements(tables: Transaction) -> Iterator[str]:
    read_roots(tables)
    yield from _photo_problems(tables)
    yield from _video_problems(tables)
    yield from _file_problems(tables)
    yield from _place_problems(tables)


def _photo_problems(tables: Transaction) -> Iterator[str]:
    end = ID.pack(tables.meta("next_number"))
    for key, value in tables.items("photos"):
        if key >= end or tables.get("hashes", PHOTO.unpack(value)[0]) != key:
            yield f"photo {ID.unpack(key)[0]} cannot be found by its hash"
    if not _length(tables, "photos") == _length(tables, "hashes") == tables.count("records"):
        yield "there are not as many records as photos and hashes"
    if any(tables.get("photos", key) is None for key in tables.keys("cells")):
        yield "there are cells that belong to no photo"
    if any(tables.get("pixels", key) != pixels for pixels, key in tables.items("pixel_hashes")):
        yield "a picture's hash leads to another photo"


def _video_problems(tables: Transaction) -> Iterator[str]:
    listed = 0
    for key, numbers in chain(tables.items("videos"), tables.items("spans")):
        for number in np.frombuffer(numbers, NUMBERS).tolist():
            listed += 1
            moment = read_moment(tables, number)
            if not (moment and key.startswith(moment.video)):
                yield f"the video {key[:8].hex()} has lost a moment"
            elif tables.get("hashes", moment_digest(moment.video, moment.time)) != ID.pack(number):
                yield f"the video {key[:8].hex()} has a moment at the wrong time"
    if listed < _length(tables, "moments"):
        yield "there are moments that belong to no video"


def _file_problems(tables: Transaction) -> Iterator[str]:
    for folder_id, path in tables.items("folders"):
        if tables.get("folder_ids", folder_key(path)) != folder_id:
            yield f"the folder {path!r} cannot be found by its path"
    files = 0
    for key, value in tables.items("files"):
        files += 1
        number = FILE.unpack_from(value)[2]
        link = tables.get("failures", key) if number == FAILED else tables.get("paths", ID.pack(number) + key)
        if link is None or tables.get("folders", key[: ID.size]) is None:
            yield f"the file {key[ID.size :]!r} has lost its folder or its photo"
    if files != _length(tables, "paths") + _length(tables, "failures"):
        yield "there are not as many files as paths and failures"


def _place_problems(tables: Transaction) -> Iterator[str]:
    """Compare the filters' columns, and the count of searchable photos, with the `paths` table."""
    live = rows = 0
    for chunk, links in groupby(tables.items("paths"), lambda link: ID.unpack_from(link[0])[0] // CHUNK):
        expected: Counter[tuple[int, int, int]] = Counter()
        for link, _ in links:
            day = PHOTO.unpack(tables.require("photos", link[: ID.size]))[1]
            expected[ID.unpack_from(link)[0], ID.unpack_from(link, ID.size)[0], day] += 1
        if expected != Counter(np.frombuffer(tables.get("places", ID.pack(chunk)) or b"", PLACE).tolist()):
            yield f"the folders or dates of photos {chunk * CHUNK} to {(chunk + 1) * CHUNK - 1} are wrong"
        live, rows = live + len({place[0] for place in expected}), rows + expected.total()
    stored = sum(len(value) for _, value in tables.items("places")) // PLACE.itemsize
    if (live, rows) != (tables.meta("live"), stored):
        yield "the count of searchable photos is wrong"


def _length(tables: Transaction, table: Table) -> int:
    """Count a table's entries by walking them, which touches every page. Its stored count touches none."""
    return sum(1 for _ in tables.items(table))
