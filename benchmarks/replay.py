"""Recorded features, replayed in place of the models, so that what is measured is everything else."""

import time
import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
import skimage.data
from numpy.lib.recfunctions import require_fields
from numpy.typing import NDArray
from PIL import Image

from deixis.indexer.store.reader import Store
from deixis.models.record import CELL_PART, Records
from deixis.workers.indexing.job import index


def recorded(work: Path) -> Records:
    """Return the real models' records of three real photos."""
    names = ("astronaut.png", "coffee.png", "motorcycle_left.png")
    index([Path(skimage.data.__file__).with_name(name) for name in names], work / "recorded")
    store = Store.open(work / "recorded")
    return store.records(store.numbers())


@dataclass(frozen=True)
class Replay:
    """A stand-in model, and its own factory. It sleeps `delay` seconds and returns recorded features."""

    records: Records
    delay: float = 0
    batch: int = 1
    side: int = 32

    def __call__(self, *_: object) -> Self:
        return self

    def extract(self, pixels: Sequence[NDArray[np.uint8]], sizes: Sequence[tuple[int, int]]) -> Records:
        time.sleep(self.delay)
        marks = np.array([zlib.crc32(picture.tobytes()) for picture in pixels])
        records = self.records[marks % len(self.records)]
        records["size"] = np.column_stack([marks >> 16, marks & 0xFFFF]) + 1  # so that a mix-up shows
        return records

    def extract_cells(self, pixels: Sequence[NDArray[np.uint8]], sizes: Sequence[tuple[int, int]]) -> Records:
        return require_fields(self.extract(pixels, sizes), CELL_PART)


def write_photos(folder: Path, seeds: range) -> None:
    """Write a tiny photo of random noise for each seed."""
    folder.mkdir(parents=True, exist_ok=True)
    for seed in seeds:
        noise = np.random.default_rng(seed).integers(0, 256, (16, 16, 3), np.uint8)
        Image.fromarray(noise).save(folder / f"{seed}.png")
