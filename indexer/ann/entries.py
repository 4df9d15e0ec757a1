"""The vectors that a segment holds for a photo: its most salient regions, and its whole-photo vector.

Each such vector is an entry. Its id packs its photo's number and a coarse box, so a search learns both
without reading the store.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from deixis.models.record import REGION_DIMS, SCENE_DIMS, Floats, Ints
from deixis.models.regions import Regions

type Numbers = NDArray[np.int64]

ENTRY_ID = np.dtype([("box", "<u4"), ("number", "<u4")])  # a byte for each of the box's x0, y0, x1 and y1

# A segment's table file holds its photos' numbers, and then a row for each photo. A row copies the store's
# whole-photo vector, since the table is quicker to gather from.
NUMBER = np.dtype("<i8")
SCENE_ROW = np.dtype([("scene", "i1", SCENE_DIMS), ("length", "<f4")])

_MIN_REGIONS = 4  # every photo has entries for this many regions
_RANK_PENALTY = 0.012  # the extra salience that a region needs for each region ahead of it


@dataclass(frozen=True, eq=False)
class EntryType:
    """How the entries of one of a segment's two inverted files are chosen and quantised."""

    name: str
    per_photo: int  # the average number of entries for a photo
    subquantizers: int  # each takes four bits of an entry's code
    scale: Floats  # a factor for each dimension, so that precision is spent where it matters
    priority: Callable[[Regions], Floats]  # (photos, candidates): those with the highest become entries
    vectors_at: Callable[[Regions, Ints, Ints], Floats]

    def min_priority(self, sample: Regions) -> float:
        """Return the priority threshold that gives photos like these `per_photo` entries on average."""
        return float(np.sort(self.priority(sample), axis=None)[-self.per_photo * len(sample)])

    def entries(self, regions: Regions, min_priority: float) -> tuple[Ints, Ints, Floats]:
        """Return each entry's photo, region and vector. Values that are not finite become zero."""
        photos, region_numbers = np.nonzero(self.priority(regions) >= min_priority)
        vectors = self.vectors_at(regions, region_numbers, photos) * self.scale
        if not np.isfinite(vectors).all():
            vectors = np.nan_to_num(vectors, posinf=0, neginf=0)
        return photos, region_numbers, vectors

    def scaled_query(self, vectors: Floats) -> Floats:
        """Divide query vectors by the scale, so that their inner products with entries are unchanged."""
        return np.divide(vectors, self.scale, dtype=np.float32)


def pack_ids(numbers: Numbers, boxes: NDArray[np.uint16]) -> Numbers:
    """Return the ids of entries, from their photos' numbers and their stored boxes."""
    ids = np.empty(len(numbers), ENTRY_ID)
    ids["number"], ids["box"] = numbers, (boxes >> 8).astype(np.uint8).view(np.uint32)[:, 0]
    return ids.view(np.int64)


def unpack_boxes(boxes: NDArray[np.uint32]) -> Floats:
    """Return the boxes of entry ids as (..., 4) fractions of the frame."""
    edges = np.ascontiguousarray(boxes)[..., None].view(np.uint8).astype(np.float32)
    edges += 0.5
    edges /= 256
    return edges


def table_rows(regions: Regions) -> NDArray[np.void]:
    rows = np.empty(len(regions), SCENE_ROW)
    rows["scene"] = regions.records["scene"]
    rows["length"] = np.linalg.norm(rows["scene"].astype(np.float32), axis=1).clip(1)
    return rows


def _region_priority(regions: Regions) -> Floats:
    """Return salience less a penalty for rank, which limits how many entries a crowded photo takes."""
    ranks = np.arange(regions.salience.shape[1], dtype=np.float32)
    priority = np.nan_to_num(regions.salience) - _RANK_PENALTY * ranks
    priority[:, :_MIN_REGIONS] = np.inf
    return priority


def _region_vectors(regions: Regions, region_numbers: Ints, photos: Ints) -> Floats:
    """Return vectors whose inner product with a phrase's vector is the logit that scoring starts from."""
    vectors = regions.vectors_at(region_numbers, photos)
    vectors[:, -1] = regions.search_biases[photos, region_numbers]
    return vectors


REGION_ENTRIES = EntryType(
    "regions",
    per_photo=48,
    subquantizers=REGION_DIMS // 2,
    scale=np.array([1] * (REGION_DIMS - 1) + [4], np.float32),  # phrases weigh the bias the most
    priority=_region_priority,
    vectors_at=_region_vectors,
)
SCENE_ENTRIES = EntryType(
    "scenes",
    per_photo=1,
    subquantizers=SCENE_DIMS // 4,
    scale=np.ones(SCENE_DIMS, np.float32),
    priority=lambda regions: np.zeros((len(regions), 1), np.float32),
    vectors_at=lambda regions, _, photos: regions.scenes[photos],
)
ENTRY_TYPES = (REGION_ENTRIES, SCENE_ENTRIES)
