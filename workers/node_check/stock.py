"""The baseline for indexing: both backbones' image sides, run in float32 as transformers' manual shows."""

import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch
import transformers
from PIL import Image, ImageOps

from deixis.models.backbone.checkpoints import Backbones

_BATCH_SIZES = {"cpu": (1, 4), "cuda": (8, 64)}
_LEAST_TIMED = 12  # photos


class StockLoop:
    def __init__(self, backbones: Backbones, device: str, threads: int) -> None:
        transformers.logging.set_verbosity_error()
        transformers.logging.disable_progress_bar()
        torch.set_num_threads(threads)
        folders = backbones.detector.folder(), backbones.scene.folder()
        self._processors: list[Any] = [
            transformers.AutoImageProcessor.from_pretrained(folder) for folder in folders
        ]
        self._detector: Any = transformers.OwlViTForObjectDetection.from_pretrained(folders[0])
        self._detector.to(device)
        self._scene = transformers.AutoModel.from_pretrained(folders[1]).to(device)
        self._device = device

    def best_rate(self, paths: Sequence[Path]) -> float:
        """Return the photos a second, once started, at the better of two batch sizes that fit in memory."""
        small, large = _BATCH_SIZES[self._device]
        rate = self._rate(paths, small)
        try:
            return max(rate, self._rate(paths, large))
        except torch.OutOfMemoryError:
            return rate
        finally:
            torch.cuda.empty_cache()  # for the indexing that is timed next

    def _rate(self, paths: Sequence[Path], batch: int) -> float:
        self._run(paths[:batch], batch)
        timed, began = paths[: max(_LEAST_TIMED, 3 * batch)], time.perf_counter()
        self._run(timed, batch)
        return len(timed) / (time.perf_counter() - began)

    @torch.inference_mode()
    def _run(self, paths: Sequence[Path], batch: int) -> None:
        for start in range(0, len(paths), batch):
            files = map(Image.open, paths[start : start + batch])
            images = [ImageOps.exif_transpose(file).convert("RGB") for file in files]
            for_detector, for_scene = (
                processor(images, return_tensors="pt").pixel_values.to(self._device)
                for processor in self._processors
            )
            grid = self._detector.image_embedder(for_detector)[0]
            tokens = grid.flatten(1, 2)
            self._detector.box_predictor(tokens, grid).cpu()
            self._detector.class_predictor(tokens)[1].cpu()
            self._scene.get_image_features(for_scene).pooler_output.cpu()
