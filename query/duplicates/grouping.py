"""Groups photos with their copies.

The photos are put in order of quality, and each joins the group of the nearest better one that it is a copy
of. Since a photo joins one group only, a poor copy that resembles two different photos cannot unite them.
"""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from deixis.indexer.store.layout import FILE, ID, PHOTO
from deixis.indexer.store.transaction import Transaction
from deixis.models.backbone.text_encoder import TextEncoder
from deixis.models.record import Ints
from deixis.models.regions import Regions
from deixis.query.collection import Numbered, StageProgress, by_store, read_records
from deixis.query.duplicates.comparison import Comparison
from deixis.query.duplicates.neighbours import earlier_neighbours
from deixis.query.duplicates.signatures import BITS, signatures

_MAX_DISTANCE, _MAX_DISTANCE_AT_SAME_SIZE = 220, 180  # in bits of the signatures
_CHUNK = 64  # photos or pairs, whose working arrays stay in the processor's cache

# Two invoices can differ in one figure, which the models do not see. So pictures of text are never grouped.
_PHOTO, _DOCUMENTS = (
    "a photo",
    ("a scanned document", "an invoice or a form", "a screenshot", "a page of text"),
)
_DOCUMENT_MARGIN = 0.025  # in cosines of the whole photo


def group_copies(
    photos: Sequence[Numbered], text: TextEncoder, progress: StageProgress | None = None
) -> list[list[int]]:
    """Return the positions of the photos in each group of two or more, the best copy first.

    The best has the most pixels, then a capture date, then the largest file. Videos join no group, since
    one frame does not show that two of them are copies.
    """
    videos = {store: store.videos() for store in {photo.store for photo in photos}}
    rows = [row for row, photo in enumerate(photos) if not videos[photo.store].is_moment(photo.number)]
    return [[rows[row] for row in group] for group in _group([photos[row] for row in rows], text, progress)]


def _group(photos: Sequence[Numbered], text: TextEncoder, progress: StageProgress | None) -> list[list[int]]:
    codes, sizes = np.empty((len(photos), BITS // 8), np.uint8), np.empty((len(photos), 2), np.int64)
    for start in range(0, len(photos), _CHUNK):
        regions = Regions(read_records(photos[start : start + _CHUNK], cells=False))
        codes[start : start + _CHUNK], sizes[start : start + _CHUNK] = signatures(regions), regions.sizes
        if progress:
            progress("Reading", start + len(regions), len(photos))
    is_dated, file_sizes = _file_qualities(photos).T
    order = np.lexsort((-file_sizes, -is_dated, -sizes.prod(1)))

    groups = _Groups(photos)
    for rows, neighbours, distances in earlier_neighbours(codes[order]):
        rows, neighbours = order[rows], order[neighbours]
        same_size = (sizes[rows, None] == sizes[neighbours]).all(-1)
        is_near = distances <= np.where(same_size, _MAX_DISTANCE_AT_SAME_SIZE, _MAX_DISTANCE)
        originals = np.full(len(rows), -1)
        for candidates, near in zip(neighbours.T, is_near.T, strict=True):
            tried = np.flatnonzero(near & (originals < 0))
            copies = tried[_are_copies(photos, candidates[tried], rows[tried], text)]
            originals[copies] = candidates[copies]
        for row, original in zip(rows.tolist(), originals.tolist(), strict=True):
            groups.add(row, original)
        if progress:
            progress("Comparing", groups.added, len(photos))
    return groups.as_lists()


class _Groups:
    """The groups so far. Photos are added best first, and no group holds two times of capture."""

    def __init__(self, photos: Sequence[Numbered]) -> None:
        self.added = 0
        self._photos = photos
        self._best: dict[int, int] = {}  # for each copy, the best photo of its group
        self._copies: dict[int, list[int]] = defaultdict(list)
        self._times: dict[int, str] = {}

    def add(self, row: int, original: int) -> None:
        """Put a photo in the group of `original`, or leave it alone if that is negative."""
        self.added += 1
        if original < 0:
            return
        best = self._best.get(original, original)
        times = sorted([self._times.get(best) or self._time(best), self._time(row)], key=len)
        if times[1].startswith(times[0]):  # one may be missing, or be only a day
            self._best[row], self._times[best] = best, times[1]
            self._copies[best].append(row)

    def as_lists(self) -> list[list[int]]:
        return [[best, *copies] for best, copies in self._copies.items()]

    def _time(self, row: int) -> str:
        [photo] = self._photos[row].store.photos([self._photos[row].number])
        return photo.metadata.taken or (photo.captured.isoformat() if photo.captured else "")


def _are_copies(
    photos: Sequence[Numbered], first: Ints, second: Ints, text: TextEncoder
) -> NDArray[np.bool_]:
    verdicts = np.zeros(len(first), bool)
    for start in range(0, len(first), _CHUNK):
        originals, copies = (
            Regions(read_records([photos[row] for row in rows[start : start + _CHUNK]]))
            for rows in (first, second)
        )
        if (found := Comparison.of(originals, copies).is_copy()).any():
            verdicts[start : start + _CHUNK] = found & ~_are_documents(originals, text)
    return verdicts


def _are_documents(photos: Regions, text: TextEncoder) -> NDArray[np.bool_]:
    cosines = np.vecdot(photos.scenes[:, None], text.sentences([_PHOTO, *_DOCUMENTS]))
    return cosines[:, 1:].max(1) - cosines[:, 0] > _DOCUMENT_MARGIN


def _file_qualities(photos: Sequence[Numbered]) -> NDArray[np.int64]:
    """Return (N, 2): whether each photo has a capture date, and the size of its file."""

    def quality(tables: Transaction, key: bytes) -> tuple[bool, int]:
        for link, _ in tables.items("paths", key):
            size = FILE.unpack_from(tables.require("files", link[ID.size :]))[0]
            return PHOTO.unpack(tables.require("photos", key))[1] > 0, size
        return False, 0  # it was removed meanwhile

    found = np.zeros((len(photos), 2), np.int64)
    for store, rows, numbers in by_store(photos):
        keys = list(map(ID.pack, numbers))
        found[rows] = store.database.read(lambda tables, keys=keys: [quality(tables, key) for key in keys])
    return found
