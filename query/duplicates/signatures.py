"""Short binary codes that are close for copies of a photo, to choose the pairs that are worth comparing.

The whole-photo vector alone will not do, since two photos of one subject can be closer than a photo and its
smaller copy. A signature joins it with where the regions lie, and keeps the signs of random projections of
that (Charikar 2002), so that the share of bits that differ estimates the angle between two photos.
"""

from functools import cache

import numpy as np
from numpy.typing import NDArray

from deixis.models.record import Floats
from deixis.models.regions import Regions, unit

BITS = 1024

_SCENE_WEIGHT = 1.5  # against the layout


def signatures(photos: Regions) -> NDArray[np.uint8]:
    """Return (N, BITS / 8) codes. They need no cells."""
    vectors = np.hstack([_SCENE_WEIGHT * photos.scenes, _layouts(photos)])
    # Random signs and a Hartley transform project as a random matrix would, and start no BLAS threads.
    spectrum = np.fft.rfft(vectors * _random_signs(vectors.shape[1]), 2 * BITS)[:, :BITS]
    return np.packbits(spectrum.real > spectrum.imag, axis=1)


def _layouts(photos: Regions) -> Floats:
    """Return the lowest spatial frequencies of the regions' vectors, which a light trim hardly changes."""
    directions = unit(photos.vectors[..., :-1])
    directions -= directions.mean(1, keepdims=True)
    x, y = np.pi * (photos.boxes[..., :2] + photos.boxes[..., 2:]).transpose(2, 0, 1) / 2
    waves = np.stack([np.cos(x), np.cos(y), np.cos(x) * np.cos(y), np.cos(2 * x), np.cos(2 * y)], axis=1)
    waves -= waves.mean(-1, keepdims=True)
    waves *= np.exp(photos.salience.clip(max=0) / 2)[:, None]
    return unit((waves @ directions).reshape(len(photos), -1))


@cache
def _random_signs(dimensions: int) -> Floats:
    return np.random.default_rng(0).choice(np.array([-1, 1], np.float32), dimensions)
