"""Measures how two thumbnails differ, once the camera's movement and its exposure are allowed for."""

from functools import cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

type Thumbnail = NDArray[np.floating]  # RGB x rows x columns, from 0 to 255
type Grey = NDArray[np.floating]  # rows x columns
type Matrix = NDArray[np.floating]  # new pixels x old pixels of a row or a column

_ZOOM_STEP, _ZOOM_STEPS = 1.06, 4  # the zooms that are tried, in and out
_LEAST_CORRELATION = 0.12  # of two pictures that show the same thing; chance gives about 0.08
_LEAST_MOVEMENT = 0.2  # pixels; below this the camera is still
_LEAST_OVERLAP = 0.25  # a smaller part of two views may match by chance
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
    if in_place.changed <= negligible or not (movement := _camera_movement(first.mean(0), second.mean(0))):
        return in_place
    (zoom, down, across), (_, height, width) = movement, first.shape
    overlap = max(0, 1 - abs(down) / height) * max(0, 1 - abs(across) / width) * min(zoom, 1 / zoom) ** 2
    if overlap < _LEAST_OVERLAP or max(abs(down), abs(across), abs(zoom - 1) * width / 2) < _LEAST_MOVEMENT:
        return in_place
    first_rows, second_rows = _alignment(height, zoom, down)
    first_columns, second_columns = _alignment(width, zoom, across)
    changed = _changed_share(first_rows @ first @ first_columns.T, second_rows @ second @ second_columns.T)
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


def _camera_movement(first: Grey, second: Grey) -> tuple[float, float, float] | None:
    """Return the zoom and the shifts down and across that align two pictures, or None if nothing does.

    This is phase correlation (Kuglin and Hines, 1975), which is tried at each of several zooms.
    """
    height, width = first.shape
    zoomed = _zooming(height) @ second @ _zooming(width).swapaxes(1, 2)
    pictures = np.concatenate([first[None], zoomed])
    window = np.sqrt(np.outer(np.hanning(height), np.hanning(width)), dtype=np.float32)
    spectra = np.fft.rfft2((pictures - pictures.mean((1, 2), keepdims=True)) * window)
    spectra /= np.abs(spectra) + 1
    correlation = np.fft.irfft2(spectra[0].conj() * spectra[1:], first.shape)
    correlation = np.fft.fftshift(correlation, (1, 2))
    step, row, column = np.unravel_index(correlation.argmax(), correlation.shape)
    if correlation[step, row, column] < _LEAST_CORRELATION:
        return None
    zoom = _ZOOM_STEP ** (_peak(correlation.max((1, 2))) - _ZOOM_STEPS)
    return zoom, _peak(correlation[step, :, column]) - height // 2, _peak(correlation[step, row]) - width // 2


def _peak(values: NDArray[np.floating]) -> float:
    """Return the position of the maximum, refined by a parabola through it and its two neighbours."""
    best = int(values.argmax())
    if not 0 < best < len(values) - 1:
        return best
    left, middle, right = values[best - 1 : best + 2].tolist()
    return best + (right - left) / (2 * (2 * middle - left - right))


@cache
def _zooming(size: int) -> Matrix:
    """Return a matrix for each zoom that is tried, which zooms a line of pixels about its centre."""
    zooms = _ZOOM_STEP ** np.arange(-_ZOOM_STEPS, _ZOOM_STEPS + 1)
    return np.stack([_interpolation(size, _offsets(size) * zoom) for zoom in zooms])


def _alignment(size: int, zoom: float, shift: float) -> tuple[Matrix, Matrix]:
    """Return the two matrices that take a line of each picture to the part that both show.

    Each picture moves half of the way, so that interpolation blurs them alike.
    """
    first = _offsets(size) / np.sqrt(zoom) - shift / 2
    second = (first + shift) * zoom
    in_both = np.maximum(np.abs(first), np.abs(second)) <= size / 2
    return _interpolation(size, first[in_both]), _interpolation(size, second[in_both])


def _offsets(size: int) -> NDArray[np.floating]:
    """Return each pixel's distance from the centre of a line."""
    return np.arange(size) - (size - 1) / 2


def _interpolation(size: int, offsets: NDArray[np.floating]) -> Matrix:
    pixels = _offsets(size)
    return np.maximum(0, 1 - np.abs(offsets.clip(pixels[0], pixels[-1])[:, None] - pixels), dtype=np.float32)
