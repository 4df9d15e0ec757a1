"""Fits the fragment embeddings to captions, by the alignment and the global ranking objectives."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn import functional

from deixis.errors import UsageError
from deixis.models.backbone.text_encoder import TextEncoder
from deixis.models.heads import Heads
from deixis.models.pooling.fragments import Fragments
from deixis.models.record import SCENE_DIMS, Ints, Records
from deixis.models.regions import Regions
from deixis.query.graph import Query
from deixis.query.grounding.grounder import Inputs
from deixis.query.parse import parse_caption
from deixis.query.ranking.assignment import top
from deixis.query.ranking.fragments import RELATIONS, fragments_of, textual_inputs, visual_inputs
from deixis.training.data.corpus import Corpus
from deixis.training.data.labels import Labelled, TooFewLabels
from deixis.training.fitting import Trainer, exported, ranking_loss, tensors

_SCALE, _SHARPNESS = 85.0, 1.5  # of the whole-photo cosine, and of the fragments' score
_STIFFNESS = 0.2
_SEEDS, _RIVALS = 4, 9  # captions that begin a batch, and the likeliest photos that each brings
_EPOCHS = 0.25
_CHUNK = 64
_ALIGNMENT = 0.3  # its weight beside the global objective


def parsed_captions(photos: Sequence[Labelled]) -> list[tuple[int, Query]]:
    """Each caption that has a phrase, with its photo's row."""
    captions = []
    for row, photo in enumerate(photos):
        for caption in photo.captions:
            with suppress(UsageError):  # too long to be a query
                if fragments_of(query := parse_caption(caption.text)):
                    captions.append((row, query))
    if len({row for row, _ in captions}) < 2:
        raise TooFewLabels("this model is learned from the captions of two photos or more, in English")
    return captions


def train_fragments(heads: Heads, corpus: Corpus, text: TextEncoder, trainer: Trainer) -> Heads:
    """Both are corrections to the whole-photo model, so they learn from the photos that it confuses."""
    captions = parsed_captions(corpus.photos)
    sentences = []
    for start in range(0, len(captions), _CHUNK):
        sentences.append(text.sentences([query.scene for _, query in captions[start : start + _CHUNK]]))
        trainer.progress("Reading captions", start + len(sentences[-1]), len(captions))
    owners, scenes = np.array([row for row, _ in captions]), Regions(corpus.records).scenes
    pairs = _Pairs(owners, torch.tensor(np.concatenate(sentences)), torch.tensor(scenes))
    vectors = text.phrases([phrase.names[0] for _, query in captions for phrase in query.phrases])
    phrases = np.split(vectors, np.cumsum([len(query.phrases) for _, query in captions])[:-1])
    texts = [
        textual_inputs(fragments_of(query), own) for (_, query), own in zip(captions, phrases, strict=True)
    ]
    parts = _fit_sentences(pairs, trainer) | _fit_regions(pairs, texts, corpus.records, trainer)
    return heads.with_model("fragments", parts)


class _Pairs(NamedTuple):
    owners: Ints  # (C,): each caption's photo
    sentences: Tensor  # (C, SCENE_DIMS)
    scenes: Tensor  # (N, SCENE_DIMS)


def _fit_sentences(pairs: _Pairs, trainer: Trainer) -> dict[str, NDArray[Any]]:
    """The whole sentence is a fragment, as is the whole photo. A linear map fits one to the other."""
    mean, change = pairs.sentences.mean(0), nn.Linear(SCENE_DIMS, SCENE_DIMS)
    nn.init.zeros_(change.weight)
    nn.init.zeros_(change.bias)

    def loss(rows: Ints) -> Tensor:
        sentences = pairs.sentences[rows]
        scores = _SCALE * (sentences + change(sentences - mean)) @ pairs.scenes.T
        size = change.weight.square().sum() + change.bias.square().sum()
        return functional.cross_entropy(scores, torch.tensor(pairs.owners[rows])) + _STIFFNESS * size

    trainer.fit("Fragments, sentences", change, np.arange(len(pairs.owners)), loss, 4, batch=256, rate=1e-3)
    weight, bias = change.weight.detach(), change.bias.detach()
    return {"weight": weight.half().numpy(), "bias": (bias - weight @ mean).numpy()}


def _fit_regions(
    pairs: _Pairs, texts: list[Inputs], records: Records, trainer: Trainer
) -> dict[str, NDArray[Any]]:
    random, embedding, owners = trainer.random(), Fragments(RELATIONS), pairs.owners
    described, firsts, counts = np.unique(owners, return_index=True, return_counts=True)

    def inputs(rows: Ints) -> Inputs:
        textual = {name: np.concatenate([texts[row][name] for row in rows]) for name in texts[0]}
        return visual_inputs(Regions(records[owners[rows]])) | textual

    def loss(seeds: Ints) -> Tensor:
        rivals = top((pairs.sentences[seeds] @ pairs.scenes.T).numpy()[:, described], _RIVALS).ravel()
        rows = np.concatenate([seeds, firsts[rivals] + random.integers(counts[rivals])])
        scores, _ = embedding(**tensors(inputs(rows)))  # (photos, fragments)
        sizes = torch.tensor([len(texts[row]["ends"]) for row in rows])
        members = functional.one_hot(torch.repeat_interleave(sizes)).float()  # (fragments, sentences)
        matching = torch.tensor(owners[rows, None] == owners[rows])
        # Alignment is multiple-instance learning: a fragment is somewhere in its photo, and in no other.
        own = (matching.float() @ members.T).bool()
        alignment = functional.softplus(-scores[own]).mean() + (functional.softplus(scores) * ~own).mean()
        similarity = _SCALE * pairs.scenes[owners[rows]] @ pairs.sentences[rows].T
        similarity = similarity + _SHARPNESS * functional.logsigmoid(scores) @ members / sizes.sqrt()
        ranking = sum(ranking_loss(each, matching, ~matching).mean() for each in (similarity, similarity.T))
        return ranking + _ALIGNMENT * alignment

    trainer.fit(
        "Fragments, regions", embedding, np.arange(len(owners)), loss, _EPOCHS, _SEEDS, 2e-3, decay=0.3
    )
    return {"embedding": exported(embedding, inputs(np.arange(2)), outputs=2)}
