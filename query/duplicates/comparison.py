"""Decides whether two records are of one photo. In doubt they are not.

A copy's regions lie where the original's do, once its frame is placed inside the original's, and its cells
hold the same things. The limits were tuned on edited copies of `coco-train` photos.
"""

from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from deixis.models.packing import DETAIL_UNITS, unpack_levels
from deixis.models.record import GRID, Floats
from deixis.models.regions import Regions, unit
from deixis.query.duplicates.alignment import Alignment

_MAX_TRIM = 0.15
_SALIENT = 24  # regions, whose boxes are the steadiest


@dataclass(frozen=True)
class Comparison:
    """What N pairs of photos have in common, as (N,) arrays. Lengths are in fractions of the frame."""

    same_size: NDArray[np.bool_]
    has_cells: NDArray[np.bool_]  # both photos do
    trim: Floats  # the farthest that an edge of one frame is from the other's
    overhang: Floats  # how far the inner frame sticks out of the outer one, as when the camera has moved
    stretch: Floats  # the log of the ratio between the horizontal and the vertical scale
    variety: Floats  # how much the regions differ from each other, in the plainer photo
    box_error: Floats  # the median, for the salient regions
    moved: Floats  # the share of the salient regions that are found again, but in another place
    cells: Floats  # the mean cosine of cells at the same place, each less its photo's mean cell
    worst_cells: Floats  # the same, in the worst block of 2 × 2
    detail_shift: Floats  # the log of the factor by which one cell has gained detail and another has lost it

    @classmethod
    def of(cls, first: Regions, second: Regions) -> "Comparison":
        """Compare each photo of `first` with the one in the same row of `second`."""
        directions = [unit(photos.vectors[..., :-1]) for photos in (first, second)]
        # In quarters, since for a larger product BLAS starts threads, which take a core from searches.
        quarters = np.split(directions[0], 4, axis=1)
        cosines = np.concatenate([quarter @ directions[1].transpose(0, 2, 1) for quarter in quarters], axis=1)
        alignment = Alignment.fit(first.boxes, second.boxes, cosines)
        margins, pixel_scale = alignment.margins, alignment.scale * second.sizes / first.sizes.clip(1)

        cosines, errors = cosines[:, :_SALIENT], alignment.box_errors(first.boxes[:, :_SALIENT], second.boxes)
        partners = (cosines - 8 * errors).argmax(-1, keepdims=True)
        anywhere, in_place = cosines.max(-1), np.where(errors < 0.012, cosines, 0).max(-1)

        cells = np.vecdot(_centred(_cells(first)), _centred(alignment.resample(_cells(second))))
        blocks = sliding_window_view(cells.reshape(-1, GRID, GRID), (2, 2), axis=(1, 2)).mean((-2, -1))
        detail = (_log_detail(first) - alignment.resample(_log_detail(second)))[..., 0]
        detail -= np.median(detail, axis=1, keepdims=True)
        return cls(
            same_size=(first.sizes == second.sizes).all(-1),
            has_cells=np.minimum(first.records["cell_steps"], second.records["cell_steps"]).max(-1) > 0,
            trim=abs(margins).max(-1),
            overhang=np.minimum(margins.max(-1), -margins.min(-1)),
            stretch=abs(np.diff(np.log(pixel_scale.clip(1e-9)))[:, 0]),
            variety=np.minimum(*(1 - np.square(each.mean(1)).sum(-1) for each in directions)),
            box_error=np.median(np.take_along_axis(errors, partners, -1), axis=(1, 2)),
            moved=((anywhere > 0.9) & (anywhere - in_place > 0.1)).mean(-1),
            cells=cells.mean(-1),
            worst_cells=blocks.min((1, 2)),
            detail_shift=np.minimum(detail.max(-1), -detail.min(-1)),
        )

    def is_copy(self) -> NDArray[np.bool_]:
        """Return whether each pair is one photo."""
        aligned = (self.trim < _MAX_TRIM) & (self.overhang < 0.012) & (self.stretch < 0.055)
        aligned &= self.variety > 0.2  # blank and dark frames have nothing to tell them apart by
        # Frames of a burst have one size, so such a pair gets none of the allowance that a trim needs.
        is_trimmed = ~self.same_size & (self.trim > 0.01)
        aligned &= is_trimmed | (self.trim < 0.015)

        # Where the frames coincide, so do the cells, and a subject that has moved shows in a few of them.
        local_change = self.moved + (1 - self.worst_cells) + 3 * self.detail_shift
        by_cells = np.where(is_trimmed, self.cells > 0.5, (self.cells > 0.72) & (local_change < 1.05))
        by_cells &= (self.box_error < 0.018) | (self.cells > 0.7)
        by_regions = np.where(is_trimmed, self.moved < 0.35, self.moved < 0.2) & (self.box_error < 0.0145)
        return aligned & np.where(self.has_cells, by_cells, by_regions)


def _cells(photos: Regions) -> Floats:
    return unpack_levels(photos.records["cell_codes"], photos.records["cell_steps"])


def _centred(cells: Floats) -> Floats:
    return unit(cells - cells.mean(1, keepdims=True))


def _log_detail(photos: Regions) -> Floats:
    """Return (N, GRID², 1). One grey level is added, so that noise in flat cells counts for little."""
    return np.log(photos.records["cell_detail"] + DETAIL_UNITS)[..., None]
