"""What a segment holds for a photo: its most salient regions, and its whole-photo vector.

An entry's id is its photo's number and a coarse box, so a search learns both without reading the store.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from deixis.models.record import REGION_DIMS, SCENE_DIMS, Floats, Ints
from deixis.models.regions import RIVALRY, Regions

Numbers: TypeAlias = NDArray[np.int64]

ID = np.dtype([("box", "<u4"), ("number", "<u4")])  # a byte for each of the box's x0, y0, x1 and y1

# The table holds its photos' numbers, and then these: the store's own scenes, where they are quick to gather.
NUMBER = np.dtype("<i8")
ROW = np.dtype([("scene", "i1", SCENE_DIMS), ("length", "<f4")])

_ALWAYS = 4  # regions of any photo
_PATIENCE = 0.012  # salience that a region needs for each one ahead of it


@dataclass(frozen=True, eq=False)
class Kind:
    """One of a segment's two inverted files."""

    name: str
    per_photo: int  # entries, on average
    codes: int  # of four bits, for each entry
    stretch: Floats  # of each dimension, so that the codes are spent where they matter
    merit: Callable[[Regions], Floats]  # (N, R): of each vector that could be an entry
    vectors_at: Callable[[Regions, Ints, Ints], Floats]

    def cut(self, sample: Regions) -> float:
        """The least merit of an entry, among photos like these."""
        return float(np.sort(self.merit(sample), axis=None)[-self.per_photo * len(sample)])

    def entries(self, regions: Regions, cut: float) -> tuple[Ints, Ints, Floats]:
        """Each entry's photo, its region, and its vector, which is finite whatever the record holds."""
        photos, places = np.nonzero(self.merit(regions) >= cut)
        vectors = self.vectors_at(regions, places, photos) * self.stretch
        return (
            photos,
            places,
            vectors if np.isfinite(vectors).all() else np.nan_to_num(vectors, posinf=0, neginf=0),
        )

    def query(self, vectors: Floats) -> Floats:
        """Undoes the stretch, so that inner products are what they were."""
        return np.divide(vectors, self.stretch, dtype=np.float32)


def identify(numbers: Numbers, boxes: NDArray[np.uint16]) -> Numbers:
    """The ids of entries, from their photos' numbers and their boxes as stored."""
    ids = np.empty(len(numbers), ID)
    ids["number"], ids["box"] = numbers, (boxes >> 8).astype(np.uint8).view(np.uint32)[:, 0]
    return ids.view(np.int64)


def unpack(boxes: NDArray[np.uint32]) -> Floats:
    """Ids' boxes as (..., 4) fractions of the frame."""
    edges = np.ascontiguousarray(boxes)[..., None].view(np.uint8).astype(np.float32)
    edges += 0.5
    edges /= 256
    return edges


def table_rows(regions: Regions) -> NDArray[np.void]:
    rows = np.empty(len(regions), ROW)
    rows["scene"] = regions.records["scene"]
    rows["length"] = np.linalg.norm(rows["scene"].astype(np.float32), axis=1).clip(1)
    return rows


def _region_merit(regions: Regions) -> Floats:
    """A crowded photo has more entries than a bare one, but not so many more as it has clear regions."""
    merit = np.nan_to_num(regions.salience) - _PATIENCE * np.arange(
        regions.salience.shape[1], dtype=np.float32
    )
    merit[:, :_ALWAYS] = np.inf
    return merit


def _region_vectors(regions: Regions, places: Ints, photos: Ints) -> Floats:
    """Times a phrase's vector, these give the logit that the rough score starts from."""
    vectors = regions.vectors_at(places, photos)
    vectors[:, -1] -= RIVALRY * regions.salience[photos, places]
    return vectors


REGIONS = Kind(
    "regions",
    per_photo=48,
    codes=REGION_DIMS // 2,
    stretch=np.array([1] * (REGION_DIMS - 1) + [4], np.float32),  # phrases weigh the bias the most
    merit=_region_merit,
    vectors_at=_region_vectors,
)
SCENES = Kind(
    "scenes",
    per_photo=1,
    codes=SCENE_DIMS // 4,
    stretch=np.ones(SCENE_DIMS, np.float32),
    merit=lambda regions: np.zeros((len(regions), 1), np.float32),
    vectors_at=lambda regions, _, photos: regions.scenes[photos],
)
KINDS = (REGIONS, SCENES)
