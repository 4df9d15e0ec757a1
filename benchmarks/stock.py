"""The baseline for indexing: both backbones' image sides, run in float32 as transformers' manual shows."""

from collections.abc import Sequence
from pathlib import Path

import torch
import transformers
from PIL import Image, ImageOps

from deixis.models.backbone.checkpoints import Backbones


class StockLoop:
    def __init__(self, device: str, threads: int) -> None:
        transformers.logging.set_verbosity_error()
        transformers.logging.disable_progress_bar()
        torch.set_num_threads(threads)
        folders = Backbones().detector.folder(), Backbones().scene.folder()
        self._processors = [transformers.AutoImageProcessor.from_pretrained(folder) for folder in folders]
        self._detector = transformers.OwlViTForObjectDetection.from_pretrained(folders[0]).to(device)
        self._scene = transformers.AutoModel.from_pretrained(folders[1]).to(device)
        self._device = device

    @torch.inference_mode()
    def run(self, paths: Sequence[Path], batch: int) -> None:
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
