"""Fits the α and γ terms of the first paper's compatibility function (Eq. 4) to labelled boxes.

Objects, where every instance is labelled, tell what is there and what is not. The phrases of captions add
hundreds more names, but leave much unsaid, so their labels are modelled as being there and also mentioned.
"""

import zlib
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn import functional

from deixis.models.backbone.projection import nouns
from deixis.models.backbone.text_encoder import TextEncoder
from deixis.models.boxes import area
from deixis.models.heads import Heads
from deixis.models.pooling.compatibility import Verifier
from deixis.models.record import Floats, Ints
from deixis.models.regions import Regions
from deixis.query.ranking.candidates import company
from deixis.query.ranking.ranker import ROUGH_CANDIDATES, Ranker
from deixis.training.data.corpus import Corpus
from deixis.training.data.labels import TooFewLabels
from deixis.training.fitting import Trainer, exported, logistic, tensors
from deixis.training.pooling.instances import Instances, instances, mentions_of, objects_of

FOLDS = 3

_BLIND = 0.25  # the share of examples without the whole photo's view, which sentences go without
_FOLD_PHOTOS = 10  # the fewest that are worth holding out
_BATCH = 128
_MOST_STEPS = 1_200
_PARTICULARITY = 0.003
_MENTIONS = 0.7  # their weight beside the objects


def train_unaries(
    heads: Heads, judged: Corpus, described: Corpus, text: TextEncoder, trainer: Trainer
) -> Heads:
    """For the fusion's sake, it also keeps models that were fitted without each fold of the photos."""
    random = trainer.random()
    parts: dict[str, NDArray[Any]] = {
        "scene": Regions(judged.records).scenes.mean(0),
        "noun": text.sentences(nouns()[::16]).mean(0),
    }
    ranker = Ranker(heads.with_model("compatibility", parts), text)
    things = instances(list(map(objects_of, judged.photos)), judged.records, ranker, random)
    if things is None:
        raise TooFewLabels('compatibility is learned from "objects", and the data has none')
    mentioned = instances(mentions_of(described.photos), described.records, ranker, random)
    others, rows = company(Regions(judged.records))[things.photos], np.arange(len(things.photos))
    parts |= _fit(things, rows, mentioned, others, trainer) | _fit_rules(things, random)
    folds = folds_of(judged)[things.photos]
    for fold in range(FOLDS if np.bincount(folds_of(judged), minlength=FOLDS).min() >= _FOLD_PHOTOS else 0):
        held_out = _fit(things, rows[folds != fold], mentioned, others, trainer)
        parts |= {f"{name} without {fold}": part for name, part in held_out.items()}
    return heads.with_model("compatibility", parts)


def folds_of(corpus: Corpus) -> Ints:
    return np.array([zlib.crc32(photo.path.name.encode(errors="replace")) % FOLDS for photo in corpus.photos])


def held_out(heads: Heads, fold: int) -> Heads:
    """The heads as they would be if they had not seen one fold's photos."""
    parts = heads.parts("compatibility")
    return heads.with_model(
        "compatibility", {name: parts.get(f"{name} without {fold}", parts[name]) for name in parts}
    )


def _inputs(some: Instances, rows: Ints) -> dict[str, Floats]:
    return {name: values[rows].astype(np.float32) for name, values in some.inputs.items()}


def _fit(
    things: Instances, rows: Ints, mentioned: Instances | None, others: Floats, trainer: Trainer
) -> dict[str, NDArray[Any]]:
    verifier = _fit_verifier(things, rows, mentioned, trainer)
    with torch.no_grad():
        chunks = np.array_split(rows, 1 + len(rows) // _BATCH)
        verdicts = torch.cat([verifier(**tensors(_inputs(things, chunk))).amax(-1) for chunk in chunks])
    return {
        "verifier": exported(verifier, _inputs(things, rows[[0, 0]]), free=(0, 1)),
        "cooccurrence": _fit_cooccurrence(things, rows, others[rows], verdicts, trainer),
    }


def _fit_verifier(things: Instances, rows: Ints, mentioned: Instances | None, trainer: Trainer) -> Verifier:
    random, verifier = trainer.random(), Verifier(things.inputs["evidence"].shape[-1])
    saying = nn.Embedding(1 + (0 if mentioned is None else int(mentioned.names.max()) + 1), 2)
    nn.init.zeros_(saying.weight)
    # A name that is in most photos would drown out the rest.
    counts = np.bincount(things.names, things.labels.any(-1)).clip(1)
    weights = things.weights * (len(np.unique(things.photos)) / 3 / counts).clip(max=1)[things.names]

    def errors(some: Instances, rows: Ints, weights: NDArray[Any]) -> Tensor:
        given, wanted = tensors(_inputs(some, rows)), torch.tensor(some.labels[rows])
        given["evidence"][torch.rand(len(rows)) < _BLIND, :, -4:] = 0
        there = functional.logsigmoid(verifier(**given))
        if some is mentioned:  # large things are mentioned more, and each name has its own rate
            shared, own = saying.weight[-1], saying(torch.tensor(some.names[rows]))[:, :1]
            there = there + functional.logsigmoid(
                3 * (shared[0] + own) + (0.5 + shared[1]) * (area(given["boxes"]).log() + 3)
            )
        regions = functional.binary_cross_entropy(there.exp(), wanted, reduction="none").sum(-1)
        photos = functional.binary_cross_entropy(there.amax(-1).exp(), wanted.amax(-1), reduction="none")
        return ((regions + 2 * photos) * torch.tensor(weights[rows], dtype=torch.float32)).mean()

    def loss(rows: Ints) -> Tensor:
        total = errors(things, rows, weights) + _PARTICULARITY * verifier.particularity()
        if mentioned is not None:
            drawn = random.integers(len(mentioned.names), size=_BATCH)
            total = (
                total
                + _MENTIONS * errors(mentioned, drawn, mentioned.weights)
                + 1e-3 * saying.weight[:-1].square().sum()
            )
        return total

    epochs = min(30, _MOST_STEPS * _BATCH / len(rows))
    trainer.fit(
        "Compatibility", nn.ModuleList([verifier, saying]), rows, loss, epochs, _BATCH, 1e-2, decay=0.01
    )
    return verifier


def _fit_cooccurrence(
    things: Instances, rows: Ints, others: Floats, verdicts: Tensor, trainer: Trainer
) -> Floats:
    """What a photo's other things add to the verifier's verdict, as one bilinear map for all words."""
    scaled, phrases = (
        torch.tensor(others / others.shape[1]),
        torch.tensor(things.inputs["phrase"][rows]).float(),
    )
    wanted, weights = torch.tensor(things.labels[rows].max(-1)), torch.tensor(things.weights[rows])
    bilinear = nn.Linear(others.shape[1], phrases.shape[1], bias=False)
    nn.init.zeros_(bilinear.weight)

    def loss(rows: Ints) -> Tensor:
        scores = verdicts[rows] + (bilinear(scaled[rows]) * phrases[rows]).sum(-1)
        errors = functional.binary_cross_entropy_with_logits(scores, wanted[rows], weights[rows])
        return errors + 5e-5 * bilinear.weight.square().sum()

    trainer.fit("Co-occurrence", bilinear, np.arange(len(rows)), loss, epochs=10, batch=512, rate=1e-2)
    return bilinear.weight.detach().numpy().T / others.shape[1]


def _fit_rules(things: Instances, random: np.random.Generator) -> dict[str, NDArray[Any]]:
    """The verifier's quick stand-in, and the verdict of the whole photo alone."""
    features, logits = things.rule.copy(), things.rule[..., 0]
    features[random.random(len(features)) < _BLIND, :, -5:-1] = 0
    best = logits >= np.sort(logits, -1)[:, -ROUGH_CANDIDATES, None]
    weights = np.broadcast_to(things.weights[:, None], best.shape)
    return {
        "rule": logistic(features[best], things.labels[best], weights=weights[best]),
        "place": logistic(things.themes, things.labels.max(-1), weights=things.weights),
    }
