"""Runs the image towers in PyTorch. Pixels go to the device, and only the chosen regions come back."""

from collections.abc import Sequence

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional as F

from deixis.models.backbone.checkpoints import Backbones
from deixis.models.backbone.owl_family import PADDING
from deixis.models.backbone.projection import Projection
from deixis.models.backbone.resizing import Resizing
from deixis.models.backbone.towers import RegionTower, SceneTower
from deixis.models.backbone.vocabulary import Vocabulary
from deixis.models.exports.cache import prepare
from deixis.models.record import Floats

_BATCH = 64


class TorchTowers:
    def __init__(self, backbones: Backbones, device: str, precision: torch.dtype = torch.float16) -> None:
        text = prepare(backbones, image=False) / "text"
        self.regions = RegionTower(backbones.detector.folder(), Projection.load(text / "projection.npz"))
        self.scene = SceneTower(backbones.scene.folder(), Vocabulary.load(text / "vocabulary.npz"))
        for tower in (self.regions, self.scene):
            tower.backbone.to(precision)
            tower.to(device)
        self.device, self.resizing, self.batch = device, self.regions.resizing, _BATCH

    def __call__(
        self, pixels: Sequence[NDArray[np.uint8]], sizes: Sequence[tuple[int, int]], detect: bool = True
    ) -> list[Floats]:
        """Return the outputs of `RegionTower`, if `detect` is set, and then those of `SceneTower`.

        When memory runs out, this batch and the later ones shrink.
        """
        towers = (self.regions, self.scene) if detect else (self.scene,)
        found: list[list[Floats]] = []
        done = 0
        while done < len(pixels):
            step = min(self.batch, len(pixels) - done)
            try:
                found.append(self._run(towers, pixels[done : done + step], sizes[done : done + step]))
                done += step
            except torch.OutOfMemoryError:
                if step == 1:
                    raise
                self.batch = step // 2
        return [np.concatenate(column) for column in zip(*found, strict=True)]

    @torch.inference_mode()
    def _run(
        self,
        towers: Sequence[RegionTower | SceneTower],
        pixels: Sequence[NDArray[np.uint8]],
        sizes: Sequence[tuple[int, int]],
    ) -> list[Floats]:
        pictures = [torch.tensor(picture, device=self.device) for picture in pixels]
        outputs = [output for tower in towers for output in tower(_resized(pictures, sizes, tower.resizing))]
        return [output.cpu().numpy() for output in outputs]


def _resized(pictures: Sequence[Tensor], sizes: Sequence[tuple[int, int]], resizing: Resizing) -> Tensor:
    shape = (len(pictures), resizing.side, resizing.side, 3)
    squares = torch.full(shape, PADDING, dtype=torch.uint8, device=pictures[0].device)
    mode = "bicubic" if resizing.cubic else "bilinear"
    for square, picture, size in zip(squares, pictures, sizes, strict=True):
        width, height = resizing.extent(*size)
        resized = F.interpolate(
            picture.permute(2, 0, 1)[None].float(), (height, width), mode=mode, antialias=True
        )
        square[:height, :width] = resized[0].permute(1, 2, 0).round().clamp(0, 255)
    return squares
