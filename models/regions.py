"""Reads photos' regions back from their records."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from deixis.models.packing import BOX_UNITS, CATEGORY_STEP, MIDDLE_LEVEL, packed_products, unpack_levels
from deixis.models.record import CATEGORIES, Floats, Ints, Records

# A region that suits another noun far better is seldom the one that was asked for, so searches take this
# share of its salience off its logit.
_RIVALRY = 0.4


@dataclass(frozen=True)
class Regions:
    """A view of N photos' records that decodes each column when it is first used.

    A region's vector times a phrase's is the detector's logit.
    """

    records: Records

    def __len__(self) -> int:
        return len(self.records)

    def taken(self, chosen: NDArray[np.bool_]) -> "Regions":
        """Return the chosen photos. If that is all of them, their decoded columns are shared."""
        if chosen.all():
            return self
        # As plain bytes, since NumPy copies a structured type field by field.
        return Regions(self.records.view(f"V{self.records.itemsize}")[chosen].view(self.records.dtype))

    @property
    def sizes(self) -> NDArray[np.uint32]:
        """(N, 2): width and height in pixels."""
        return self.records["size"]

    @cached_property
    def boxes(self) -> Floats:
        """(N, REGIONS, 4): x0, y0, x1, y1 in fractions of the frame."""
        return self.records["boxes"] / BOX_UNITS

    @cached_property
    def vectors(self) -> Floats:
        """The regions' decoded vectors, of shape (N, REGIONS, REGION_DIMS)."""
        return _vectors(self.records["codes"], self.records["steps"], self.records["biases"])

    @cached_property
    def salience(self) -> Floats:
        """(N, REGIONS): the best logit of any common noun."""
        return self.records["salience"].astype(np.float32)

    @cached_property
    def search_biases(self) -> Floats:
        """(N, REGIONS): each vector's last element, less the share of its salience that searches take off."""
        return self.records["biases"].astype(np.float32) - _RIVALRY * self.salience

    @cached_property
    def scenes(self) -> Floats:
        """(N, SCENE_DIMS): the whole-photo vectors, of length one."""
        scenes, lengths = self._widened_scenes
        return scenes / lengths

    @cached_property
    def _widened_scenes(self) -> tuple[Floats, Floats]:
        return widen_scenes(self.records["scene"])

    def cosines(self, texts: Floats) -> Floats:
        """Return (N, Q): the whole photos' inner products with (Q, SCENE_DIMS) vectors."""
        return scene_cosines(*self._widened_scenes, texts)

    def category(self, category: int) -> Floats:
        """Return the (N, REGIONS) log-odds that each region belongs to one phrase category."""
        high, byte = divmod(category, CATEGORIES // 2)
        return (((self.records["categories"][..., byte] >> 4 * high) & 15) - MIDDLE_LEVEL) * CATEGORY_STEP

    def vectors_at(self, regions: Ints, photos: Ints | None = None) -> Floats:
        """Return the vectors of some (N, ...) regions of each photo, or of `photos`."""
        return _vectors(*(pick(self.records[name], regions, photos) for name in ("codes", "steps", "biases")))

    def boxes_at(self, regions: Ints) -> Floats:
        return pick(self.records["boxes"], regions) / BOX_UNITS

    def logits(self, queries: Floats) -> Floats:
        """Return (N, Q, REGIONS): `vectors`, with `search_biases`, times (Q, REGION_DIMS) queries."""
        weights = queries.copy()
        weights[:, -1] = 0
        logits = packed_products(self.records["codes"], self.records["steps"], weights)
        logits += self.search_biases[:, None] * queries[:, -1:]
        return logits


def widen_scenes(codes: NDArray[np.int8]) -> tuple[Floats, Floats]:
    """Return stored whole-photo vectors as floats, and their (N, 1) lengths."""
    scenes = codes.astype(np.float32)
    return scenes, np.sqrt(np.vecdot(scenes, scenes)).clip(1)[:, None]


def scene_cosines(scenes: Floats, lengths: Floats, texts: Floats) -> Floats:
    """Return the (N, Q) cosines of what `widen_scenes` gives with (Q, SCENE_DIMS) unit vectors."""
    # Not a matrix product, which would wake BLAS threads that then spin on the search's cores.
    return np.vecdot(scenes[:, None], texts) / lengths


def pick(values: NDArray, indexes: Ints, rows: Ints | None = None) -> NDArray:
    """Return, for each n, `values[n, indexes[n]]`, or `values[rows[n], indexes[n]]`."""
    rows = np.arange(len(values)) if rows is None else rows
    return values[rows.reshape(-1, *[1] * (indexes.ndim - 1)), indexes]


def unit(vectors: Floats) -> Floats:
    """Return the vectors scaled to length one along the last axis. Zeros stay zeros."""
    return vectors / np.sqrt(np.vecdot(vectors, vectors)).clip(1e-9)[..., None]


def direction(vectors: Floats) -> Floats:
    """Return regions' or phrases' vectors without their last element, scaled to elements of order one."""
    free = vectors[..., :-1]
    return free / np.sqrt(np.einsum("...d,...d->...", free, free) / free.shape[-1] + 1e-12)[..., None]


def _vectors(codes: NDArray[np.uint8], steps: NDArray[np.float16], biases: NDArray[np.float16]) -> Floats:
    vectors = unpack_levels(codes, steps)
    vectors[..., -1] = biases
    return vectors
