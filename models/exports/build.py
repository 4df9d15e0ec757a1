"""Fills one part of the model cache. `prepare` runs this as a child process."""

import json
import os
import shutil
import sys
import threading
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F
from transformers import AutoTokenizer

from deixis.models.backbone.owl import PhraseTower
from deixis.models.backbone.pretrained import load_pretrained
from deixis.models.backbone.projection import Projection, sample_names
from deixis.models.backbone.text_encoder import PhraseEncoder, SentenceEncoder, SentenceTokens
from deixis.models.backbone.towers import RegionTower, SceneTower, SentenceTower
from deixis.models.backbone.vocabulary import SHIPPED_VOCABULARIES, Vocabulary
from deixis.models.exports.onnx_export import export
from deixis.models.exports.quantise import quantise, quantise_patches

# Quantising needs only the rough range of each channel, which any ordinary input shows.
_SENTENCES = (
    "a dog",
    "a red car parked in front of an old house",
    "two children in raincoats hold an umbrella while a tall man takes their picture on the beach",
    "ein kleines boot auf dem see bei sonnenuntergang",
)


def build_phrases(detector_folder: Path, out: Path) -> None:
    tower = PhraseTower(detector_folder)
    tokenizer: Any = AutoTokenizer.from_pretrained(detector_folder).backend_tokenizer
    tokenizer.no_padding()
    tokenizer.enable_truncation(tower.max_tokens)
    tokenizer.save(str(out / "phrase-tokens.json"), pretty=False)
    table = _save_table(tower.token_table, out / "phrase-table.npy")
    sample = {"tokens": table[:12].view(3, 4, -1), "last": torch.tensor([3, 2, 3])}
    export(tower, sample, ["vectors"], out / "phrase.onnx", free=(0, 1))
    Projection.fit(PhraseEncoder(out, None).encode(sample_names())).save(out / "projection.npz")


def build_sentences(scene_folder: Path, digest: str, out: Path) -> None:
    model = load_pretrained(scene_folder)
    tokenizer: Any = AutoTokenizer.from_pretrained(scene_folder)
    shutil.copyfile(next(scene_folder.glob("*.model")), out / "sentence-tokens.model")
    length = model.config.text_config.max_position_embeddings
    settings = {"end": tokenizer.eos_token_id, "pad": tokenizer.pad_token_id, "length": length}
    (out / "sentence-tokens.json").write_text(json.dumps(settings))
    table = _save_table(model.text_model.embeddings.token_embedding.weight, out / "sentence-table.npy")
    tower, tokens = SentenceTower(model), SentenceTokens(out)
    sample = table[torch.tensor([tokens(sentence) for sentence in _SENTENCES])]
    quantise(tower, sample)
    export(tower, {"tokens": sample[:1]}, ["vector"], out / "sentence.onnx")
    # Fitting takes a minute, and int8 rounding would make its axes differ a little between processors.
    if shipped := SHIPPED_VOCABULARIES.get(digest):
        shutil.copyfile(shipped, out / "vocabulary.npz")
    else:
        Vocabulary.fit(SentenceEncoder(out, None).encode).save(out / "vocabulary.npz")


def build_images(detector_folder: Path, scene_folder: Path, out: Path) -> None:
    regions = RegionTower(detector_folder, Projection.load(out.parent / "text" / "projection.npz"))
    _export_image_tower(regions, ["boxes", "vectors", "salience"], out / "regions.onnx")
    scene = SceneTower(scene_folder, Vocabulary.load(out.parent / "text" / "vocabulary.npz"))
    _export_image_tower(scene, ["scene", "cells", "rivals", "detail"], out / "scene.onnx")
    resizings = {"regions": vars(regions.resizing), "scene": vars(scene.resizing)}
    (out / "framing.json").write_text(json.dumps(resizings))


def _export_image_tower(tower: RegionTower | SceneTower, outputs: list[str], path: Path) -> None:
    sample = _calibration_picture(tower.resizing.side)
    quantise(tower, sample)
    quantise_patches(tower)
    export(tower, {"pixels": sample}, outputs, path)


def _calibration_picture(side: int) -> Tensor:
    """Return a picture with a photo's spectrum: noise at every scale, fainter as it gets finer."""
    seed = torch.Generator().manual_seed(0)
    octaves = [torch.randn(1, 3, 3 << octave, 3 << octave, generator=seed) for octave in range(7)]
    picture = torch.stack(
        [F.interpolate(x, (side, side), mode="bicubic") * 0.7**i for i, x in enumerate(octaves)]
    )
    return (picture.sum(0) * 45 + 120).clamp(0, 255).permute(0, 2, 3, 1).to(torch.uint8).contiguous()


def _save_table(table: Tensor, path: Path) -> Tensor:
    """Save and return token embeddings. They stay outside the graph, in a file that is memory-mapped."""
    np.save(path, table.half().numpy())
    return table


def _exit_with_parent() -> None:
    """Exit when the parent closes standard input, since an orphan would write into the next run's draft."""
    os.read(0, 1)
    os._exit(1)


if __name__ == "__main__":
    threading.Thread(target=_exit_with_parent, daemon=True).start()
    part, digest, *folders = json.loads(sys.argv[1])
    detector, scene, draft = map(Path, folders)
    if part == "text":
        build_phrases(detector, draft)
        build_sentences(scene, digest, draft)
    else:
        build_images(detector, scene, draft)
