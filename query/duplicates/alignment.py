"""Finds how one photo's frame lies in another's, from the regions that the two share."""

from dataclasses import dataclass

import numpy as np

from deixis.models.record import GRID, Floats
from deixis.models.regions import pick

_DISTANCE_COST = 4  # in cosines, for each squared frame width between two boxes
_BORDER = 0.02  # a box's edge this near the frame's may have been cut by it
_TOLERANCES = (0.04, 0.02, 0.01, 0.005, 0.005, 0.004)  # of each round of the fit, in fractions of the frame
_NEARLY = 0.8
_PRIOR = 1e-3  # draws the scale towards 1 where few edges are usable


@dataclass(frozen=True)
class Alignment:
    """For N pairs of photos: the point p of the first is at `p * scale + shift` in the second.

    Both are (N, 2), for x and y in fractions of the frame.
    """

    scale: Floats
    shift: Floats

    @classmethod
    def fit(cls, first: Floats, second: Floats, cosines: Floats) -> "Alignment":
        """Fit to the edges of (N, R, 4) boxes by reweighted least squares, given their (N, R, R) cosines."""
        # The first box's own length is left out of the squared distance, since it cannot change the choice.
        nearness = 2 * first @ second.transpose(0, 2, 1) - np.square(second).sum(-1)[:, None]
        partners = (cosines + _DISTANCE_COST * nearness).argmax(-1)
        trust = np.take_along_axis(cosines, partners[..., None], -1).clip(0) ** 4
        x, y = first, pick(second, partners)
        trust = trust * (np.maximum(abs(x - 0.5), abs(y - 0.5)) < 0.5 - _BORDER)
        x, y, trust = (each.reshape(len(first), -1, 2).transpose(0, 2, 1).copy() for each in (x, y, trust))

        def fit_line(weights: Floats) -> tuple[Floats, Floats]:
            weights = weights + 1e-6
            mean_x, mean_y = (np.vecdot(weights, each) / weights.sum(-1) for each in (x, y))
            spread = weights * (x - mean_x[..., None])
            scale = (np.vecdot(spread, y) + _PRIOR) / (np.vecdot(spread, x) + _PRIOR)
            return scale, mean_y - scale * mean_x

        def support(moved: Floats, tolerance: float = _TOLERANCES[-1]) -> Floats:
            return trust / np.square(1 + np.square((y - moved) / tolerance))

        scale, shift = fit_line(trust)
        for tolerance in _TOLERANCES:
            scale, shift = fit_line(support(x * scale[..., None] + shift[..., None], tolerance))
        # A subject that has moved can pass for a trim, so frames coincide unless the fit is clearly better.
        fitted = support(x * scale[..., None] + shift[..., None]).sum((1, 2))
        coincide = (support(x).sum((1, 2)) > _NEARLY * fitted)[:, None]
        return cls(np.where(coincide, 1, scale), np.where(coincide, 0, shift))

    @property
    def margins(self) -> Floats:
        """(N, 4): how far the first frame reaches beyond each edge of the second. Inside is negative."""
        return np.hstack([-self.shift, self.shift + self.scale - 1])

    def box_errors(self, first: Floats, second: Floats) -> Floats:
        """Return the (N, R, S) mean distances between boxes' edges, in the part that both frames show."""
        scale, shift = np.tile(self.scale, 2)[:, None], np.tile(self.shift, 2)[:, None]
        first, second = (first * scale + shift).clip(0, 1), second.clip(shift, shift + scale)
        return np.mean([abs(first[:, :, None, edge] - second[:, None, :, edge]) for edge in range(4)], axis=0)

    def resample(self, cells: Floats) -> Floats:
        """Return the second photos' (N, GRID², D) cells, interpolated at the centres of the first's."""
        steps = np.arange(GRID, dtype=np.float32)
        centres = (steps + 0.5) * self.scale[..., None] + GRID * self.shift[..., None] - 0.5
        across, down = (1 - abs(centres.clip(0, GRID - 1)[..., None] - steps)).clip(0).transpose(1, 0, 2, 3)
        weights = down[:, :, None, :, None] * across[:, None, :, None, :]
        return weights.reshape(len(cells), GRID**2, GRID**2) @ cells
