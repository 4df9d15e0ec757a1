"""Photos' regions as numbers: how they are packed into records, and read back."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike, NDArray

from deixis.models.record import CATEGORIES, RECORD, REGION_DIMS, REGIONS, Floats, Ints, Records

# A region that suits another noun far better is seldom the one that was asked for, so searches take this
# share of its salience off its logit.
RIVALRY = 0.4

_MIDDLE = np.float32(7.5)  # of the 16 levels
_STEP = 0.335  # in standard deviations: the best for 16 even levels on a normal variable (Max 1960)
_CATEGORY_STEP = np.float32(0.75)  # in log-odds
_BOX_UNITS = np.float32(65535)
_CHUNK = 8  # photos whose codes, widened to floats, stay in a core's cache


def pack(sizes: ArrayLike, boxes: Floats, vectors: Floats, salience: Floats, scenes: Floats) -> Records:
    """Records for some photos, from arrays shaped as `Regions` gives them. Categories are left at zero."""
    records = np.zeros(len(boxes), RECORD)
    records["size"] = sizes
    records["boxes"] = np.rint(boxes.clip(0, 1) * _BOX_UNITS)
    steps = np.sqrt(np.square(vectors[..., :-1]).mean(-1)) * _STEP
    records["steps"] = steps.clip(1e-4)
    records["codes"] = _nibbles(vectors / records["steps"][..., None])
    records["biases"] = vectors[..., -1]
    records["salience"] = salience
    records["scene"] = np.rint(scenes * (127 / np.abs(scenes).max(-1, keepdims=True)))
    return records


def pack_categories(logits: Floats) -> NDArray[np.uint8]:
    return _nibbles(logits / _CATEGORY_STEP)


@dataclass(frozen=True)
class Regions:
    """A view of N photos' records that decodes each column when it is first used.

    A region's vector times a phrase's is the detector's logit.
    """

    records: Records

    def __len__(self) -> int:
        return len(self.records)

    @property
    def sizes(self) -> NDArray[np.uint32]:
        """(N, 2): width and height in pixels."""
        return self.records["size"]

    @cached_property
    def boxes(self) -> Floats:
        """(N, REGIONS, 4): x0, y0, x1, y1 in fractions of the frame."""
        return self.records["boxes"] / _BOX_UNITS

    @cached_property
    def vectors(self) -> Floats:
        """(N, REGIONS, REGION_DIMS)."""
        return _vectors(self.records["codes"], self.records["steps"], self.records["biases"])

    @cached_property
    def salience(self) -> Floats:
        """(N, REGIONS): the best logit of any common noun."""
        return self.records["salience"].astype(np.float32)

    @cached_property
    def scenes(self) -> Floats:
        """(N, SCENE_DIMS): the whole-photo vectors, of length one."""
        scenes = self.records["scene"].astype(np.float32)
        return scenes / np.sqrt(np.einsum("nd,nd->n", scenes, scenes)).clip(1)[:, None]

    def category(self, category: int) -> Floats:
        """(N, REGIONS): log-odds that each region belongs to one phrase category."""
        high, byte = divmod(category, CATEGORIES // 2)
        return (((self.records["categories"][..., byte] >> 4 * high) & 15) - _MIDDLE) * _CATEGORY_STEP

    def vectors_at(self, regions: Ints, photos: Ints | None = None) -> Floats:
        """The vectors of some regions of each photo, or of `photos`: (N, ...) gives (N, ..., REGION_DIMS)."""
        return _vectors(*(pick(self.records[name], regions, photos) for name in ("codes", "steps", "biases")))

    def boxes_at(self, regions: Ints) -> Floats:
        return pick(self.records["boxes"], regions) / _BOX_UNITS

    def logits(self, queries: Floats) -> Floats:
        """(N, Q, REGIONS): `vectors` times (Q, REGION_DIMS) queries, worked out on the packed codes."""
        weights = queries.T.copy()
        weights[-1] = 0
        low, high = np.split(weights, 2)
        # A byte is low + 16 * high, so only the high half needs unpacking.
        high = high - 16 * low
        codes = self.records["codes"]
        sums = np.empty((len(self), REGIONS, len(queries)), np.float32)
        for start in range(0, len(self), _CHUNK):
            chunk = codes[start : start + _CHUNK].reshape(-1, REGION_DIMS // 2)
            out = sums[start : start + _CHUNK].reshape(len(chunk), -1)
            np.matmul(chunk.astype(np.float32), low, out=out)
            out += (chunk >> 4).astype(np.float32) @ high
        logits = np.ascontiguousarray(sums.transpose(0, 2, 1))
        logits -= _MIDDLE * weights.sum(0)[:, None]
        logits *= self.records["steps"].astype(np.float32)[:, None]
        logits += self.records["biases"].astype(np.float32)[:, None] * queries[:, -1:]
        return logits


def pick(values: NDArray, indexes: Ints, rows: Ints | None = None) -> NDArray:
    """For each n, `values[n, indexes[n]]`, or `values[rows[n], indexes[n]]`."""
    rows = np.arange(len(values)) if rows is None else rows
    return values[rows.reshape(-1, *[1] * (indexes.ndim - 1)), indexes]


def direction(vectors: Floats) -> Floats:
    """Regions' or phrases' vectors without their last element, scaled so that the rest are of order one."""
    free = vectors[..., :-1]
    return free / np.sqrt(np.einsum("...d,...d->...", free, free) / free.shape[-1] + 1e-12)[..., None]


def _nibbles(values: Floats) -> NDArray[np.uint8]:
    """The first half of the last axis goes to the bytes' low bits, and the second to their high bits."""
    low, high = np.split(np.rint(values + _MIDDLE).clip(0, 15).astype(np.uint8), 2, axis=-1)
    return (low | high << 4).astype(np.uint8)


def _vectors(codes: NDArray[np.uint8], steps: NDArray[np.float16], biases: NDArray[np.float16]) -> Floats:
    vectors = np.concatenate([codes & 15, codes >> 4], axis=-1, dtype=np.float32)
    vectors -= _MIDDLE
    vectors *= steps.astype(np.float32)[..., None]
    vectors[..., -1] = biases
    return vectors
