"""Writes checkpoints with the default backbones' image architectures and seeded weights, with no download."""

import json
from pathlib import Path
from typing import Any

import numpy as np
import torch
import transformers

from deixis.models.backbone.checkpoints import Backbones
from deixis.models.backbone.projection import Projection, sample_names
from deixis.models.backbone.vocabulary import Vocabulary
from deixis.models.exports.cache import exports_folder
from deixis.models.record import SCENE_DIMS, Floats
from deixis.workers.node_check.settings import Architecture

_PHRASE_DIMS = 512
_HEAD_DIMS = 64  # of each attention head
# Indexing runs no text tower, so each is as small as it can be.
_UNUSED_TEXT = {
    "num_hidden_layers": 1,
    "vocab_size": 3,
    "pad_token_id": 0,
    "bos_token_id": 1,
    "eos_token_id": 2,
}


def write_models(folder: Path, architecture: Architecture) -> Backbones:
    """Write both checkpoints under `folder`, and what their text towers would have put in the cache."""
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    torch.manual_seed(0)
    detector_config, scene_config = configurations(architecture)
    detector = transformers.OwlViTForObjectDetection(detector_config)
    # transformers' own initialisation of these heads saturates every box, and overflows half precision.
    for layer in (*detector.class_head.children(), *detector.box_head.children()):
        if isinstance(layer, torch.nn.Linear):
            layer.reset_parameters()
    _save(detector, folder / "detector", "OwlViTImageProcessor", resample=3)
    _save(transformers.SiglipModel(scene_config), folder / "scene", "SiglipImageProcessor", resample=2)
    backbones = Backbones.choose(str(folder / "detector"), str(folder / "scene"))

    random, text = np.random.default_rng(0), exports_folder(backbones) / "text"
    text.mkdir(parents=True)
    Projection.fit(_unit_vectors(random, len(sample_names()), _PHRASE_DIMS)).save(text / "projection.npz")
    Vocabulary.fit(lambda texts: _unit_vectors(random, len(texts), SCENE_DIMS)).save(text / "vocabulary.npz")
    return backbones


def configurations(architecture: Architecture) -> tuple[Any, Any]:
    """Return transformers' configurations of the detector and of the whole-photo model."""
    widths = {"hidden_size": architecture.width, "num_attention_heads": architecture.width // _HEAD_DIMS}
    vision = widths | {"num_hidden_layers": architecture.layers, "intermediate_size": 4 * architecture.width}
    return (
        transformers.OwlViTConfig(
            text_config=_UNUSED_TEXT | {"hidden_size": _PHRASE_DIMS},
            vision_config=vision | {"image_size": architecture.detector_side, "patch_size": 32},
        ),
        transformers.SiglipConfig(
            text_config=_UNUSED_TEXT | widths,
            vision_config=vision | {"image_size": architecture.scene_side, "patch_size": 16},
        ),
    )


def _save(model: Any, folder: Path, processor: str, resample: int) -> None:
    model.save_pretrained(folder)
    side = model.config.vision_config.image_size
    settings = {
        "image_processor_type": processor,
        "size": {"height": side, "width": side},
        "resample": resample,
        "image_mean": [0.5] * 3,
        "image_std": [0.5] * 3,
    }
    (folder / "preprocessor_config.json").write_text(json.dumps(settings))


def _unit_vectors(random: np.random.Generator, count: int, dims: int) -> Floats:
    vectors = random.standard_normal((count, dims), np.float32)
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)
