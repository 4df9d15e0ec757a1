"""The backbones' four towers, as PyTorch modules that hold all of their own pre- and post-processing."""

import json
from pathlib import Path
from typing import Any

import torch
import transformers
from torch import Tensor, nn
from torch.nn import functional as F

from deixis.models.backbone.framing import Framing
from deixis.models.backbone.projection import Projection
from deixis.models.box_features import corners
from deixis.models.boxes import iou
from deixis.models.record import REGIONS, SCENE_DIMS

_CONSIDERED = 256  # of the detector's regions, the most salient
_SAME_BOX = 0.7  # IoU


def load_detector(folder: Path) -> Any:
    return _load(transformers.AutoModelForZeroShotObjectDetection, folder)


def load_scene_model(folder: Path) -> Any:
    return _load(transformers.AutoModel, folder)


def _load(kind: Any, folder: Path) -> Any:
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    return kind.from_pretrained(folder, dtype=torch.float32).eval().requires_grad_(False)


class _ImageTower(nn.Module):
    """Takes (B, side, side, 3) bytes."""

    def __init__(self, folder: Path, side: int, padded: bool = False) -> None:
        super().__init__()
        settings = json.loads((folder / "preprocessor_config.json").read_bytes())
        self.framing = Framing(side, cubic=settings["resample"] == 3, padded=padded)
        self.mean = nn.Buffer(255 * torch.tensor(settings["image_mean"]).view(3, 1, 1))
        self.spread = nn.Buffer(255 * torch.tensor(settings["image_std"]).view(3, 1, 1))

    def normalised(self, pixels: Tensor) -> Tensor:
        return (pixels.permute(0, 3, 1, 2).float() - self.mean) / self.spread


class RegionTower(_ImageTower):
    """A photo's most salient regions: boxes in fractions of the input, vectors, and salience."""

    def __init__(self, folder: Path, projection: Projection) -> None:
        detector = load_detector(folder)
        family = detector.config.model_type
        super().__init__(folder, detector.config.vision_config.image_size, padded=family == "owlv2")
        del getattr(detector, family).text_model
        self.backbone = detector
        self.project = nn.Buffer(torch.tensor(projection.regions()))
        self.nouns = nn.Buffer(torch.tensor(projection.nouns.T))

    def forward(self, pixels: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        grid = self.backbone.image_embedder(self.normalised(pixels).to(self.backbone.dtype))[0]
        tokens, head = grid.flatten(1, 2), self.backbone.class_head
        scale = head.elu(head.logit_scale(tokens).float()) + 1
        vectors = torch.cat([F.normalize(head.dense0(tokens).float(), dim=-1), head.logit_shift(tokens)], -1)
        return self.select(corners(self.backbone.box_predictor(tokens, grid).float()), vectors * scale)

    def select(self, boxes: Tensor, vectors: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Non-maximum suppression as a few matrix steps (Zheng et al. 2020), so it batches and exports."""
        vectors = vectors @ self.project
        salience, order = (vectors @ self.nouns).amax(-1).topk(min(_CONSIDERED, boxes.shape[1]))
        boxes = _rows(boxes, order).clamp(0, 1)
        covers = (iou(boxes[:, :, None], boxes[:, None]) > _SAME_BOX).float().triu(1)
        dropped = torch.zeros_like(salience)
        for _ in range(3):
            dropped = ((1 - dropped)[:, None] @ covers)[:, 0].clamp(max=1)
        kept = (salience - 100 * dropped).topk(REGIONS).indices
        return _rows(boxes, kept), _rows(vectors, order.gather(1, kept)), salience.gather(1, kept)


class SceneTower(_ImageTower):
    """One vector of length one for the whole photo."""

    def __init__(self, folder: Path) -> None:
        model = load_scene_model(folder)
        super().__init__(folder, model.config.vision_config.image_size)
        self.backbone, self.fit = model.vision_model, _SceneWidth(model)

    def forward(self, pixels: Tensor) -> Tensor:
        return self.fit(self.backbone(self.normalised(pixels).to(self.backbone.dtype)).pooler_output.float())


class PhraseTower(nn.Module):
    """The detector's text tower, from (B, T, width) token embeddings and the place of each last token."""

    def __init__(self, detector: Any) -> None:
        super().__init__()
        trunk = getattr(detector, detector.config.model_type)
        text = trunk.text_model
        self.positions, self.layers = text.embeddings.position_embedding, text.encoder.layers
        self.norm, self.head = text.final_layer_norm, trunk.text_projection

    def forward(self, tokens: Tensor, last: Tensor) -> Tensor:
        places = torch.arange(tokens.shape[1])
        x, causal = tokens + self.positions(places), (places > places[:, None])[None, None] * -1e4
        for layer in self.layers:
            x = layer(x, causal)
        return F.normalize(self.head(self.norm(_rows(x, last[:, None])[:, 0])), dim=-1)


class SentenceTower(nn.Module):
    """The whole-photo model's text tower, from token embeddings padded to its full length.

    The padding cannot be left out: the model was trained to keep its working in those places.
    """

    def __init__(self, model: Any) -> None:
        super().__init__()
        text = model.text_model
        self.positions, self.layers = text.embeddings.position_embedding, text.encoder.layers
        self.norm, self.head, self.fit = text.final_layer_norm, text.head, _SceneWidth(model)

    def forward(self, tokens: Tensor) -> Tensor:
        x = tokens + self.positions.weight
        for layer in self.layers:
            x = layer(x, None)
        return self.fit(self.head(self.norm(x[:, -1])))


class _SceneWidth(nn.Module):
    """Brings a model's vectors to the stored width. A wider model keeps what its text head can best reach."""

    def __init__(self, model: Any) -> None:
        super().__init__()
        head = model.text_model.head.weight
        basis = None
        if len(head) > SCENE_DIMS:
            top = torch.linalg.svd(head.double())[0][:, :SCENE_DIMS]
            left, _, right = torch.linalg.svd(top[:SCENE_DIMS].T)  # one basis of that span on every machine
            basis = nn.Buffer((top @ left @ right).float())
        self.basis = basis

    def forward(self, x: Tensor) -> Tensor:
        x = F.pad(x, (0, SCENE_DIMS - x.shape[-1])) if self.basis is None else x @ self.basis
        return F.normalize(x, dim=-1)


def _rows(values: Tensor, indexes: Tensor) -> Tensor:
    return values.gather(1, indexes[..., None].expand(-1, -1, values.shape[-1]))
