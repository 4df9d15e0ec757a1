"""The image towers in PyTorch. Bytes go to the device, and only the chosen regions come back."""

from collections.abc import Sequence

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional as F

from deixis.models.backbone.checkpoints import Backbones
from deixis.models.backbone.framing import PADDING, Framing
from deixis.models.backbone.projection import Projection
from deixis.models.backbone.towers import RegionTower, SceneTower
from deixis.models.exports.cache import prepare
from deixis.models.record import Floats

_BATCH = 64


class TorchTowers:
    def __init__(self, backbones: Backbones, device: str, precision: torch.dtype = torch.float16) -> None:
        projection = Projection.load(prepare(backbones, image=False) / "text" / "projection.npz")
        self.regions = RegionTower(backbones.detector.folder(), projection)
        self.scene = SceneTower(backbones.scene.folder())
        for tower in (self.regions, self.scene):
            tower.backbone.to(precision)
            tower.to(device)
        self.device, self.framing, self.batch = device, self.regions.framing, _BATCH

    def __call__(self, pixels: Sequence[NDArray[np.uint8]], sizes: Sequence[tuple[int, int]]) -> list[Floats]:
        """Boxes, vectors, salience and scenes. When memory runs out, this and later batches shrink."""
        found: list[list[Floats]] = []
        done = 0
        while done < len(pixels):
            step = min(self.batch, len(pixels) - done)
            try:
                found.append(self._run(pixels[done : done + step], sizes[done : done + step]))
                done += step
            except torch.OutOfMemoryError:
                if step == 1:
                    raise
                self.batch = step // 2
        return [np.concatenate(column) for column in zip(*found, strict=True)]

    @torch.inference_mode()
    def _run(self, pixels: Sequence[NDArray[np.uint8]], sizes: Sequence[tuple[int, int]]) -> list[Floats]:
        pictures = [torch.tensor(picture, device=self.device) for picture in pixels]
        regions = self.regions(_framed(pictures, sizes, self.regions.framing))
        scenes = self.scene(_framed(pictures, sizes, self.scene.framing))
        return [column.cpu().numpy() for column in (*regions, scenes)]


def _framed(pictures: Sequence[Tensor], sizes: Sequence[tuple[int, int]], framing: Framing) -> Tensor:
    shape = (len(pictures), framing.side, framing.side, 3)
    squares = torch.full(shape, PADDING, dtype=torch.uint8, device=pictures[0].device)
    mode = "bicubic" if framing.cubic else "bilinear"
    for square, picture, size in zip(squares, pictures, sizes, strict=True):
        width, height = framing.extent(*size)
        resized = F.interpolate(
            picture.permute(2, 0, 1)[None].float(), (height, width), mode=mode, antialias=True
        )
        square[:height, :width] = resized[0].permute(1, 2, 0).round().clamp(0, 255)
    return squares
