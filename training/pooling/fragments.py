"""Fits the textual side of the fragment embeddings to captions, by the global ranking objective."""

from collections.abc import Sequence
from contextlib import suppress

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from deixis.errors import UsageError
from deixis.models.backbone.text_encoder import TextEncoder
from deixis.models.heads import Heads
from deixis.models.record import SCENE_DIMS, Ints
from deixis.models.regions import Regions
from deixis.query.graph import Query
from deixis.query.parse import parse_caption
from deixis.query.ranking.assignment import is_required
from deixis.training.data.corpus import Corpus
from deixis.training.data.labels import Labelled, TooFewLabels
from deixis.training.fitting import Trainer

_SCALE = 85.0  # turns cosines into logits
_L2_PENALTY = 0.2
_CHUNK = 64


def parsed_captions(photos: Sequence[Labelled]) -> list[tuple[int, Query]]:
    """Return each caption that has a phrase as a query, after its photo's row."""
    captions = []
    for row, photo in enumerate(photos):
        for caption in photo.captions:
            with suppress(UsageError):  # too long to be a query
                if any(map(is_required, (query := parse_caption(caption.text)).phrases)):
                    captions.append((row, query))
    if len({row for row, _ in captions}) < 2:
        raise TooFewLabels("this model is learned from the captions of two photos or more, in English")
    return captions


def train_fragments(heads: Heads, corpus: Corpus, text: TextEncoder, trainer: Trainer) -> Heads:
    """Learn a linear correction to text vectors, by which a caption picks its photo out of all the others."""
    captions, chunks = parsed_captions(corpus.photos), []
    for start in range(0, len(captions), _CHUNK):
        chunks.append(text.sentences([query.scene for _, query in captions[start : start + _CHUNK]]))
        trainer.progress("Reading captions", start + len(chunks[-1]), len(captions))
    described, owners = np.unique([row for row, _ in captions], return_inverse=True)
    sentences, scenes = (
        torch.tensor(np.concatenate(chunks)),
        torch.tensor(Regions(corpus.records[described]).scenes),
    )
    mean, change = sentences.mean(0), nn.Linear(SCENE_DIMS, SCENE_DIMS)
    nn.init.zeros_(change.weight)
    nn.init.zeros_(change.bias)

    def loss(rows: Ints) -> Tensor:
        scores = _SCALE * (sentences[rows] + change(sentences[rows] - mean)) @ scenes.T
        size = change.weight.square().sum() + change.bias.square().sum()
        return functional.cross_entropy(scores, torch.tensor(owners[rows])) + _L2_PENALTY * size

    trainer.fit("Fragments", change, np.arange(len(owners)), loss, 4, batch=256, rate=1e-3)
    weight, bias = change.weight.detach(), change.bias.detach()
    return heads.with_model(
        "fragments", {"weight": weight.half().numpy(), "bias": (bias - weight @ mean).numpy()}
    )
