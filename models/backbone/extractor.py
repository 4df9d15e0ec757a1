"""Runs the image towers on a CPU or a GPU, and packs their outputs into records."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Literal

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from deixis.models.backbone.checkpoints import Backbones
from deixis.models.backbone.owl_family import PADDING
from deixis.models.backbone.resizing import Resizing
from deixis.models.exports.cache import prepare
from deixis.models.exports.runtime import Network
from deixis.models.heads import Heads
from deixis.models.packing import pack, pack_cells, set_cells
from deixis.models.record import Floats, Records

type Pixels = NDArray[np.uint8]  # (height, width, 3)
type Size = tuple[int, int]  # width and height of the upright photo, whose pixels may be shrunk


class Extractor:
    """Computes photos' features: in half-precision PyTorch on a GPU, and by int8 exports on a CPU."""

    def __init__(
        self, backbones: Backbones, heads: Heads, device: Literal["cpu", "cuda"], threads: int
    ) -> None:
        self._heads = heads
        if device == "cuda":
            from deixis.models.backbone.gpu_towers import TorchTowers

            self._towers = TorchTowers(backbones, device)
        else:
            self._towers = ExportedTowers(prepare(backbones) / "image", threads)
        self.side = self._towers.resizing.side  # the most pixels that the models see, in width and in height

    @property
    def batch(self) -> int:
        """The number of photos that a call of `extract` should be given."""
        return self._towers.batch

    def extract(self, pixels: Sequence[Pixels], sizes: Sequence[Size]) -> Records:
        boxes, vectors, salience, scenes, *cells = _finite(self._towers(pixels, sizes))
        covered = (
            np.array([self._towers.resizing.extent(*size) * 2 for size in sizes], np.float32) / self.side
        )
        records = pack(sizes, np.divide(boxes, covered[:, None]), vectors, salience, scenes)
        set_cells(records, pack_cells(*cells))
        self._heads.categorise(records)
        return records

    def extract_cells(self, pixels: Sequence[Pixels], sizes: Sequence[Size]) -> NDArray[np.void]:
        """Return a `CELL_PART` for each photo. Only the whole-photo model runs, which is the smaller one."""
        _, *cells = _finite(self._towers(pixels, sizes, detect=False))
        return pack_cells(*cells)


class ExportedTowers:
    batch = 1  # more is no faster on a CPU, and would share int8 ranges between photos

    def __init__(self, folder: Path, threads: int) -> None:
        resizings = json.loads((folder / "framing.json").read_bytes())
        self.resizing, self._scene_resizing = Resizing(**resizings["regions"]), Resizing(**resizings["scene"])
        self._regions = Network(folder / "regions.onnx", threads)
        self._scene = Network(folder / "scene.onnx", threads)

    def __call__(self, pixels: Sequence[Pixels], sizes: Sequence[Size], detect: bool = True) -> list[Floats]:
        """Return the outputs of `RegionTower`, if `detect` is set, and then those of `SceneTower`."""
        found = []
        for picture, size in zip(map(Image.fromarray, pixels), sizes, strict=True):
            regions = self._regions(_resized(picture, size, self.resizing)) if detect else []
            found.append(regions + self._scene(_resized(picture, size, self._scene_resizing)))
        return [np.concatenate(column) for column in zip(*found, strict=True)]


def _finite(outputs: list[Floats]) -> list[Floats]:
    if not all(np.isfinite(output).all() for output in outputs):
        raise FloatingPointError("the features are not finite")
    return outputs


def _resized(picture: Image.Image, size: Size, resizing: Resizing) -> NDArray[np.uint8]:
    width, height = resizing.extent(*size)
    method = Image.Resampling.BICUBIC if resizing.cubic else Image.Resampling.BILINEAR
    square = np.full((1, resizing.side, resizing.side, 3), PADDING, np.uint8)
    square[0, :height, :width] = np.asarray(picture.resize((width, height), method))
    return square
