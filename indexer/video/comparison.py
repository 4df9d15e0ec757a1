"""Measures how two thumbnails differ, once the camera's movement and its exposure are allowed for."""

from functools import cache
from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

Thumbnail: TypeAlias = NDArray[np.float32]  # RGB x rows x columns, from 0 to 255

_ZOOMS = 1.06 ** np.array([0, -1, 1, -2, 2, -3, 3, -4, 4])
_MAX_GAIN = 2.5  # what automatic exposure may do; more is a light that was switched on or off
_TOLERANCE, _RELATIVE_TOLERANCE = 10, 0.06  # a pixel may differ by these levels, plus this share of its own
_BAR_LEVEL = 6  # the brightest pixel of a black bar
_SMALLEST_PICTURE = 12  # rows and columns; anything smaller between black bars is a light in the dark


class Difference(NamedTuple):
    changed: float  # of the view that both thumbnails have, the share that shows something else
    uncovered: float  # the share of a thumbnail that a pan or a zoom has taken out of the other's view


def compare(first: Thumbnail, second: Thumbnail, *, negligible: float = 0) -> Difference:
    """Return the difference under the pan and zoom that explain the most of it.

    None is looked for if no more than the share `negligible` has changed.
    """
    first, second = _without_bars(first, second)
    in_place = Difference(_changed_share(first, second), 0)
    if in_place.changed <= negligible:
        return in_place
    zoom, shift = _camera_movement(first.mean(0), second.mean(0))
    down, rows = _resampling(first.shape[1], zoom, shift[0])
    across, columns = _resampling(first.shape[2], zoom, shift[1])
    overlap = float(rows.mean() * columns.mean()) * min(1, zoom**2)
    if overlap < 0.25 or (zoom == 1 and not any(shift)):
        return in_place
    changed = _changed_share(first[:, rows][:, :, columns], down[rows] @ second @ across[columns].T)
    return Difference(changed, 1 - overlap) if changed < in_place.changed else in_place


def _without_bars(first: Thumbnail, second: Thumbnail) -> tuple[Thumbnail, Thumbnail]:
    """Cut off the black bars that both have. They stay in place while the picture between them moves."""
    is_lit = np.maximum(first, second).max(0) > _BAR_LEVEL
    inside = []
    for lines in (is_lit.any(1), is_lit.any(0)):
        bar = min(int(lines.argmax()), int(lines[::-1].argmax()))
        # The line next to a bar is partly bar.
        has_bars = bar and len(lines) - 2 * bar - 2 >= _SMALLEST_PICTURE
        inside.append(slice(bar + 1, -bar - 1) if has_bars else slice(None))
    return first[:, *inside], second[:, *inside]


def _changed_share(first: Thumbnail, second: Thumbnail) -> float:
    """Return the share of pixels whose colour is not found at or beside their place in the other one."""
    gain = np.median((first.sum(0) + _TOLERANCE) / (second.sum(0) + _TOLERANCE))
    half_gain = np.sqrt(np.clip(gain, 1 / _MAX_GAIN, _MAX_GAIN))
    pair = np.stack([first / half_gain, second * half_gain])
    lowest, highest = _around(pair, np.minimum), _around(pair, np.maximum)
    excess = np.maximum(lowest[::-1] - pair, pair - highest[::-1]) - _RELATIVE_TOLERANCE * pair
    return float((excess.max((0, 1)) > _TOLERANCE).mean())


def _around(pictures: Thumbnail, extreme: np.ufunc) -> Thumbnail:
    """Return the minimum or the maximum of the 3 x 3 pixels around each pixel."""
    for _ in range(2):
        result = pictures.copy()
        extreme(result[..., 1:], pictures[..., :-1], out=result[..., 1:])
        extreme(result[..., :-1], pictures[..., 1:], out=result[..., :-1])
        pictures = result.swapaxes(-1, -2)
    return pictures


def _camera_movement(
    first: NDArray[np.float32], second: NDArray[np.float32]
) -> tuple[float, tuple[int, int]]:
    """Return the zoom and the shift in rows and columns that best align two grey pictures.

    This is phase correlation (Kuglin and Hines, 1975), which is tried at each zoom.
    """
    height, width = first.shape
    zoomed = _zooming(height) @ second @ _zooming(width).swapaxes(1, 2)
    pictures = np.concatenate([first[None], zoomed])
    window = np.sqrt(np.outer(np.hanning(height), np.hanning(width)), dtype=np.float32)
    spectra = np.fft.rfft2((pictures - pictures.mean((1, 2), keepdims=True)) * window)
    spectra /= np.abs(spectra) + 1
    correlation = np.fft.irfft2(spectra[0].conj() * spectra[1:], first.shape)
    best, row, column = map(int, np.unravel_index(correlation.argmax(), correlation.shape))
    return float(_ZOOMS[best]), (row - height * (2 * row > height), column - width * (2 * column > width))


@cache
def _zooming(size: int) -> NDArray[np.float32]:
    return np.stack([_resampling(size, zoom, 0)[0] for zoom in _ZOOMS])


def _resampling(size: int, zoom: float, shift: int) -> tuple[NDArray[np.float32], NDArray[np.bool_]]:
    """Return the matrix that shifts and zooms a line of pixels, and which results fall within the line."""
    pixels, centre = np.arange(size), (size - 1) / 2
    sources = centre + (pixels + shift - centre) * zoom
    weights = np.maximum(0, 1 - np.abs(sources.clip(0, size - 1)[:, None] - pixels))
    return weights.astype(np.float32), np.abs(sources - centre) <= size / 2
