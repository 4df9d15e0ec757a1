"""The detector, OWL-ViT or OWLv2 (Minderer et al. 2022, 2023). No other module reaches into its layers.

Its logit for a region and a phrase is the inner product of the region's row of `region_vectors` with
`PhraseTower`'s vector for the phrase, followed by a one.
"""

from pathlib import Path
from typing import Any

import torch
import transformers
from torch import Tensor, nn
from torch.nn import functional as F

from deixis.models.backbone.owl_family import PADDED_TYPES
from deixis.models.backbone.pretrained import load_pretrained
from deixis.models.box_features import corners


def load_image_model(folder: Path) -> tuple[Any, int, bool]:
    """Return the detector without its text tower, the side of its input, and whether that is padded."""
    detector, trunk = _load(folder)
    del trunk.text_model
    return detector, detector.config.vision_config.image_size, detector.config.model_type in PADDED_TYPES


def embed(detector: Any, pixels: Tensor) -> Tensor:
    """Return each patch's token, (B, N, width), from which the heads predict one region."""
    return detector.image_embedder(pixels.to(detector.dtype))[0].flatten(1, 2)


def region_vectors(detector: Any, tokens: Tensor) -> Tensor:
    """Return each token's vector, (B, N, W + 1)."""
    head = detector.class_head
    scale = head.elu(head.logit_scale(tokens).float()) + 1
    return torch.cat([F.normalize(head.dense0(tokens).float(), dim=-1), head.logit_shift(tokens)], -1) * scale


def region_boxes(detector: Any, tokens: Tensor, patches: Tensor) -> Tensor:
    """Return (B, K, 4) corners, in fractions of the input, for the tokens of the (B, K) numbered patches."""
    return corners((detector.box_head(tokens).float() + detector.box_bias[patches]).sigmoid())


class PhraseTower(nn.Module):
    """The detector's text tower. It takes (B, T, width) token embeddings and the index of each last token."""

    def __init__(self, folder: Path) -> None:
        super().__init__()
        _, trunk = _load(folder)
        text = trunk.text_model
        self.positions, self.layers = text.embeddings.position_embedding, text.encoder.layers
        self.norm, self.head = text.final_layer_norm, trunk.text_projection
        # Detached, so that the table is no parameter and stays out of the exported graph.
        self.token_table = text.embeddings.token_embedding.weight.detach()
        self.max_tokens = text.config.max_position_embeddings

    def forward(self, tokens: Tensor, last: Tensor) -> Tensor:
        places = torch.arange(tokens.shape[1])
        x, causal = tokens + self.positions(places), (places > places[:, None])[None, None] * -1e4
        for layer in self.layers:
            x = layer(x, causal)
        pooled = x.gather(1, last[:, None][..., None].expand(-1, -1, x.shape[-1]))[:, 0]
        return F.normalize(self.head(self.norm(pooled)), dim=-1)


def _load(folder: Path) -> tuple[Any, Any]:
    """Return the detector, and the CLIP-like model inside it that holds both towers."""
    detector = load_pretrained(folder, transformers.AutoModelForZeroShotObjectDetection)
    return detector, getattr(detector, detector.config.model_type)
