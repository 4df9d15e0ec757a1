"""Spatial fragments (Malinowski and Fritz, section 3.3): a photo's cells, pooled under boxes.

The paper pools region features over 2 × 2 and 4 × 4 grids, and scores a textual fragment by its inner product
with them (Eq. 3). Here a cell is SigLIP's own vector for that part of the photo, so it can be compared with
any text, and a box is described by the mean of the cells under it.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from deixis.models.packing import DETAIL_UNITS, RIVAL_UNITS, packed_products
from deixis.models.record import GRID, Floats, Records

_EDGES = np.linspace(0, 1, GRID + 1, dtype=np.float32)
_CENTRES = (np.indices((GRID, GRID), np.float32)[::-1].reshape(2, -1).T + 0.5) / GRID  # (GRID², 2): x, y
_SOFTNESS = 0.02  # a cell whose cosine is this much below the best one's counts 1/e as much for an extent


@dataclass(frozen=True)
class SpatialFragments:
    """A view of the cells of N photos' records. Its arrays end in an axis of GRID² cells, row by row."""

    records: Records

    @cached_property
    def computed(self) -> NDArray[np.bool_]:
        """(N,): false for a photo whose cells are yet to be computed, and so all equal the whole photo."""
        return self.records["cell_steps"][:, 0] != 0

    @property
    def rivals(self) -> Floats:
        """(N, GRID²): each cell's cosine with the common noun that suits it best."""
        return self.records["cell_rivals"] / RIVAL_UNITS

    @property
    def detail(self) -> Floats:
        """(N, GRID²): the mean step between neighbouring pixels, in grey levels."""
        return self.records["cell_detail"] / DETAIL_UNITS

    def cosines(self, whole: Floats, projected: Floats) -> Floats:
        """Return (N, Q, GRID²): the cosine of each of Q texts with each cell.

        `whole` has the texts' (N, Q) cosines with the whole photos, and `projected` their (Q, CELL_DIMS)
        coordinates along the vocabulary's axes.
        """
        changes = packed_products(self.records["cell_codes"], self.records["cell_steps"], projected)
        return changes + whole[..., None]


def pooling_weights(boxes: Floats) -> Floats:
    """Return (..., GRID²) weights that average the cells under each box, by their squared overlap."""
    across, down = _axis_weights(boxes)
    weights = (down[:, None] * across).reshape(GRID * GRID, *boxes.shape[:-1])
    return np.ascontiguousarray(np.moveaxis(weights, 0, -1))


def pool(values: Floats, boxes: Floats) -> Floats:
    """Return the (..., Q, R) weighted averages of (..., Q, GRID²) values under (..., R, 4) boxes.

    It pools each row of cells and then the rows, which spares making the weights.
    """
    across, down = (np.moveaxis(weights, 0, -2) for weights in _axis_weights(boxes))
    rows = values.reshape(*values.shape[:-1], GRID, GRID) @ across[..., None, :, :]
    return np.einsum("...qgr,...gr->...qr", rows, down)


def _axis_weights(boxes: Floats) -> Floats:
    """Return (2, GRID, ...): each box's weights for the columns of cells, and for the rows."""
    corners = np.ascontiguousarray(boxes.reshape(-1, 4).T)[:, None]  # boxes last, where NumPy is quick
    overlaps = np.minimum(corners[2:], _EDGES[1:, None])
    overlaps -= np.maximum(corners[:2], _EDGES[:-1, None])
    overlaps = np.square(np.maximum(overlaps, 0, out=overlaps), out=overlaps)
    overlaps += 1e-12
    overlaps /= overlaps.sum(1, keepdims=True)
    return overlaps.reshape(2, GRID, *boxes.shape[:-1])


def extent(cosines: Floats) -> Floats:
    """Return (..., 4): the box around the cells that suit a text best, which places stuff such as sky.

    It has the centre and the spread of those cells, so a text that suits all cells alike gets the frame.
    """
    weights = np.exp((cosines - cosines.max(-1, keepdims=True)) / _SOFTNESS)
    weights /= weights.sum(-1, keepdims=True)
    centre = weights @ _CENTRES
    half = np.sqrt(3 * (weights @ np.square(_CENTRES) - np.square(centre)).clip(0) + 0.25 / GRID**2)
    return np.concatenate([centre - half, centre + half], -1).clip(0, 1)
