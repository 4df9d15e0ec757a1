"""The image towers and the sentence tower, as PyTorch modules with their own pre- and post-processing."""

import json
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from deixis.models.backbone import owl
from deixis.models.backbone.pretrained import load_pretrained
from deixis.models.backbone.projection import Projection
from deixis.models.backbone.resizing import Resizing
from deixis.models.backbone.vocabulary import Vocabulary
from deixis.models.boxes import iou
from deixis.models.record import GRID, REGIONS, SCENE_DIMS

_NMS_CANDIDATES = 256  # the most salient of the detector's regions
_NMS_IOU = 0.7


class _ImageTower(nn.Module):
    """A tower whose input is (B, side, side, 3) bytes."""

    def __init__(self, folder: Path, side: int, padded: bool = False) -> None:
        super().__init__()
        settings = json.loads((folder / "preprocessor_config.json").read_bytes())
        self.resizing = Resizing(side, cubic=settings["resample"] == 3, padded=padded)
        self.mean = nn.Buffer(255 * torch.tensor(settings["image_mean"]).view(3, 1, 1))
        self.spread = nn.Buffer(255 * torch.tensor(settings["image_std"]).view(3, 1, 1))

    def normalised(self, pixels: Tensor) -> Tensor:
        return (pixels.permute(0, 3, 1, 2).float() - self.mean) / self.spread


class RegionTower(_ImageTower):
    """Gives a photo's most salient regions: boxes in fractions of the input, vectors, and salience."""

    def __init__(self, folder: Path, projection: Projection) -> None:
        detector, side, padded = owl.load_image_model(folder)
        super().__init__(folder, side, padded)
        self.backbone = detector
        self.project = nn.Buffer(torch.tensor(projection.regions()))
        self.nouns = nn.Buffer(torch.tensor(projection.nouns.T))

    def forward(self, pixels: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Keep the best regions by matrix NMS (Zheng et al. 2020), which batches and exports."""
        tokens = owl.embed(self.backbone, self.normalised(pixels))
        vectors = owl.region_vectors(self.backbone, tokens) @ self.project
        salience, order = (vectors @ self.nouns).amax(-1).topk(min(_NMS_CANDIDATES, tokens.shape[1]))
        boxes = owl.region_boxes(self.backbone, _gather_rows(tokens, order), order).clamp(0, 1)
        covers = (iou(boxes[:, :, None], boxes[:, None]) > _NMS_IOU).float().triu(1)
        dropped = torch.zeros_like(salience)
        for _ in range(3):
            dropped = ((1 - dropped)[:, None] @ covers)[:, 0].clamp(max=1)
        kept = (salience - 100 * dropped).topk(REGIONS).indices
        return (
            _gather_rows(boxes, kept),
            _gather_rows(vectors, order.gather(1, kept)),
            salience.gather(1, kept),
        )


class SceneTower(_ImageTower):
    """Gives a unit vector for the whole photo, and the spatial fragments of its GRID × GRID cells.

    The model's attention head pools its patch tokens into the whole-photo vector. Confining that attention
    to one cell gives a vector for the cell, in the same space as text, with no second pass.
    """

    def __init__(self, folder: Path, vocabulary: Vocabulary) -> None:
        model = load_pretrained(folder)
        config = model.config.vision_config
        super().__init__(folder, config.image_size)
        self.backbone, self.fit = model.vision_model, _ToStoredWidth(model)
        self.backbone.use_head = False  # `forward` runs it, for the whole photo and the cells together
        patches = _cell_shares(config.image_size // config.patch_size)
        overlaps = torch.kron(patches, patches)
        self.confinement = nn.Buffer(F.pad(overlaps.log().clamp_min(-1e4), (0, 0, 1, 0)))
        self.pixel_shares = nn.Buffer(_cell_shares(config.image_size - 1))
        self.axes = nn.Buffer(torch.tensor(vocabulary.axes))
        self.nouns = nn.Buffer(torch.tensor(vocabulary.nouns.T))
        self.projected_nouns = nn.Buffer(self.axes.T @ self.nouns)

    def forward(self, pixels: Tensor) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        """Return the whole-photo vectors and, for each cell, what `CELL_PART` stores of it."""
        tokens = self.backbone(self.normalised(pixels).to(self.backbone.dtype)).last_hidden_state
        head, mask = self.backbone.head, self.confinement.to(tokens.dtype)
        probes = head.probe.expand(len(tokens), len(mask), -1)
        pooled = head.attention(probes, tokens, tokens, attn_mask=mask)[0]
        vectors = self.fit((pooled + head.mlp(head.layernorm(pooled))).float())
        scenes = vectors[:, :1]
        cells = (vectors[:, 1:] - scenes) @ self.axes  # (B, GRID², CELL_DIMS)
        rivals = (scenes @ self.nouns + cells @ self.projected_nouns).amax(-1)
        return scenes[:, 0], cells, rivals, self._detail(pixels)

    def _detail(self, pixels: Tensor) -> Tensor:
        grey = pixels.float().mean(-1)
        corner = grey[:, :-1, :-1]
        steps = ((grey[:, 1:, :-1] - corner).abs() + (grey[:, :-1, 1:] - corner).abs()) / 2
        return (self.pixel_shares @ steps @ self.pixel_shares.T).flatten(1)


def _cell_shares(count: int) -> Tensor:
    """Return (GRID, count): the share of each row of cells that each of `count` equal strips covers."""
    cells, strips = torch.arange(GRID)[:, None] * count, torch.arange(count) * GRID
    return (torch.minimum(cells + count, strips + GRID) - torch.maximum(cells, strips)).clamp_min(0) / count


class SentenceTower(nn.Module):
    """The whole-photo model's text tower. It takes token embeddings padded to its full length.

    The padding cannot be left out, since the model was trained to compute in those positions too.
    """

    def __init__(self, model: Any) -> None:
        super().__init__()
        text = model.text_model
        self.positions, self.layers = text.embeddings.position_embedding, text.encoder.layers
        self.norm, self.head, self.fit = text.final_layer_norm, text.head, _ToStoredWidth(model)

    def forward(self, tokens: Tensor) -> Tensor:
        x = tokens + self.positions.weight
        for layer in self.layers:
            x = layer(x, None)
        return self.fit(self.head(self.norm(x[:, -1])))


class _ToStoredWidth(nn.Module):
    """Pads a model's vectors to the stored width, or projects them on its text head's leading axes."""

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


def _gather_rows(values: Tensor, indexes: Tensor) -> Tensor:
    return values.gather(1, indexes[..., None].expand(-1, -1, values.shape[-1]))
