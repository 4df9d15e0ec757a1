"""Runs the image towers in PyTorch. Pixels go to the device, and only the chosen regions come back."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional as F

from deixis.errors import GpuError
from deixis.models.backbone import cuda
from deixis.models.backbone.checkpoints import Backbones
from deixis.models.backbone.owl_family import PADDING
from deixis.models.backbone.projection import Projection
from deixis.models.backbone.resizing import Resizing
from deixis.models.backbone.towers import RegionTower, SceneTower
from deixis.models.backbone.vocabulary import Vocabulary
from deixis.models.exports.cache import prepare
from deixis.models.record import Floats

_BATCH = 64
_BATCHES_TO_GROW = 200  # after this many have fitted, a batch that had shrunk doubles
_PICTURES_A_COPY = 16  # as floats, this many take up to 450 MB of the device


class TorchTowers:
    """Both image towers on one device. It raises GpuError if the device is a GPU that cannot run them."""

    def __init__(self, backbones: Backbones, device: str, precision: torch.dtype = torch.float16) -> None:
        if device == "cuda":
            cuda.require_gpu()
        text = prepare(backbones, image=False) / "text"
        self.regions = RegionTower(backbones.detector.folder(), Projection.load(text / "projection.npz"))
        self.scene = SceneTower(backbones.scene.folder(), Vocabulary.load(text / "vocabulary.npz"))
        try:
            for tower in (self.regions, self.scene):
                tower.backbone.to(precision)
                tower.to(device)
        except RuntimeError as error:
            raise GpuError(cuda.cause(error)) from error
        self.device, self.resizing, self.batch = device, self.regions.resizing, _BATCH
        self._fitted = 0  # batches, since their size last changed

    def __call__(
        self, pixels: Sequence[NDArray[np.uint8]], sizes: Sequence[tuple[int, int]], detect: bool = True
    ) -> list[Floats]:
        """Return the outputs of `RegionTower`, if `detect` is set, and then those of `SceneTower`.

        When memory runs out, this batch and the later ones shrink. They grow back slowly, since another
        program may have held the memory for only a while.
        """
        towers = (self.regions, self.scene) if detect else (self.scene,)
        found: list[list[Floats]] = []
        done = 0
        while done < len(pixels):
            step = min(self.batch, len(pixels) - done)
            outputs = self._run_if_room(towers, pixels[done : done + step], sizes[done : done + step])
            if outputs is None:
                self.batch, self._fitted = step // 2, 0
                torch.cuda.empty_cache()  # cuBLAS and cuDNN cannot use what PyTorch keeps in reserve
                continue
            found.append(outputs)
            done, self._fitted = done + step, self._fitted + 1
            if self._fitted >= _BATCHES_TO_GROW:
                self.batch, self._fitted = min(2 * self.batch, _BATCH), 0
        return [np.concatenate(column) for column in zip(*found, strict=True)]

    @torch.inference_mode()
    def _run_if_room(
        self,
        towers: Sequence[RegionTower | SceneTower],
        pixels: Sequence[NDArray[np.uint8]],
        sizes: Sequence[tuple[int, int]],
    ) -> list[Floats] | None:
        """Return the towers' outputs, or None if memory ran out and there are several pictures."""
        try:
            inputs = self._resized(pixels, sizes, [tower.resizing for tower in towers])
            outputs = [part for tower, squares in zip(towers, inputs, strict=True) for part in tower(squares)]
            return [output.cpu().numpy() for output in outputs]  # the first wait for the device
        except RuntimeError as error:
            if not cuda.is_out_of_memory(error):
                raise
            if len(pixels) == 1:
                raise GpuError(f"there is no room for one photo: {cuda.cause(error)}") from error
            return None

    def _resized(
        self,
        pixels: Sequence[NDArray[np.uint8]],
        sizes: Sequence[tuple[int, int]],
        resizings: Sequence[Resizing],
    ) -> list[Tensor]:
        """Return the pictures as (B, side, side, 3) bytes on the device, once for each resizing.

        Pictures of one shape are copied and resized together, since each call into PyTorch has to win the
        GIL back from the decoding threads.
        """
        rows_by_shape: dict[object, list[int]] = defaultdict(list)
        for row, (picture, size) in enumerate(zip(pixels, sizes, strict=True)):
            rows_by_shape[picture.shape, *(resizing.extent(*size) for resizing in resizings)].append(row)
        groups = [
            rows[start : start + _PICTURES_A_COPY]
            for rows in rows_by_shape.values()
            for start in range(0, len(rows), _PICTURES_A_COPY)
        ]
        parts: list[list[Tensor]] = [[] for _ in resizings]
        for rows in groups:
            pictures = self._uploaded([pixels[row] for row in rows]).permute(0, 3, 1, 2).float()
            for part, resizing in zip(parts, resizings, strict=True):
                part.append(_squares(pictures, sizes[rows[0]], resizing))
        order = torch.from_numpy(np.argsort(np.concatenate(groups))).to(self.device, non_blocking=True)
        return [torch.cat(part)[order].permute(0, 2, 3, 1) for part in parts]

    def _uploaded(self, pictures: Sequence[NDArray[np.uint8]]) -> Tensor:
        """Stack pictures on the device. From pinned memory, the copy runs while the next stack is made."""
        shape = (len(pictures), *pictures[0].shape)
        stack = torch.empty(shape, dtype=torch.uint8, pin_memory=self.device == "cuda")
        np.stack(pictures, out=stack.numpy())
        return stack.to(self.device, non_blocking=True)


def _squares(pictures: Tensor, size: tuple[int, int], resizing: Resizing) -> Tensor:
    """Return (B, 3, side, side) bytes from (B, 3, H, W) floats, which show photos of this size."""
    width, height = resizing.extent(*size)
    mode = "bicubic" if resizing.cubic else "bilinear"
    resized = F.interpolate(pictures, (height, width), mode=mode, antialias=True)
    margins = (0, resizing.side - width, 0, resizing.side - height)
    return F.pad(resized.round_().clamp_(0, 255).byte(), margins, value=PADDING)
