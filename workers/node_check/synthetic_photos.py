"""Draws seeded pictures of coloured shapes, with enough grain to decode as slowly as a camera's JPEG."""

from concurrent.futures import ThreadPoolExecutor
from functools import lru_cache
from pathlib import Path

import numpy as np
from PIL import Image, ImageChops, ImageDraw

from deixis.hardware import core_count

_SHAPES = 24
_GRAIN = 12  # levels; a 12-megapixel file then takes about 3 MB


def draw(seed: int, size: tuple[int, int]) -> Image.Image:
    random = np.random.default_rng(seed)
    background = Image.fromarray(random.integers(0, 256, (6, 8, 3), np.uint8))
    picture = background.resize(size, Image.Resampling.BILINEAR)
    canvas = ImageDraw.Draw(picture)
    for _ in range(_SHAPES):
        corner = random.random(2) * size
        box = [*corner, *(corner + random.uniform(0.03, 0.3, 2) * size)]
        canvas.ellipse(box, fill=tuple(random.integers(0, 256, 3).tolist()))
    return ImageChops.subtract(picture, _grain(size))


def write_photos(folder: Path, size: tuple[int, int], count: int) -> list[Path]:
    """Write JPEG files, no two of which have the same pixels, and return their paths."""
    folder.mkdir()
    paths = [folder / f"{seed:05}.jpg" for seed in range(count)]
    with ThreadPoolExecutor(core_count()) as threads:
        list(threads.map(lambda seed: draw(seed, size).save(paths[seed], quality=92), range(count)))
    return paths


@lru_cache(1)
def _grain(size: tuple[int, int]) -> Image.Image:
    return Image.fromarray(np.random.default_rng(0).integers(0, _GRAIN, size[::-1], np.uint8)).convert("RGB")
