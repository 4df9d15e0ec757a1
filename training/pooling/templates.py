"""Estimates spatial templates from triplets with boxes (Malinowski and Fritz, section 3.2).

A template starts as the smoothed count of where subjects lie around objects, over the same count for pairs
that are not so related. Logistic regression then fits its three maps together, since they are
correlated.
"""

from collections import defaultdict
from collections.abc import Sequence
from itertools import permutations

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from deixis.models.boxes import mirror
from deixis.models.heads import Heads
from deixis.models.pooling.relations import COMPARATIVES, KIN, OPPOSITES, PREPOSITIONS, SPATIAL
from deixis.models.pooling.templates import (
    ANY,
    CELLS,
    DIRECTIONS,
    MIRRORS,
    SIDE,
    Templates,
    cells,
    maps,
    tables_in,
)
from deixis.models.record import Floats
from deixis.training.data.labels import Labelled, TooFewLabels
from deixis.training.fitting import Trainer, minimise

_MIN_EXAMPLES = 20  # that a relation needs to get a template
_BORROWED = 400  # the most total weight of the examples taken from a relation's synonyms and opposite
_UNRELATED = 20_000
_BLUR = {"offset": 1.6, "contact": 0.8, "depth": 1.0}  # in cells

Weighted = tuple[Floats, Floats]  # (n, 2, 4) subjects and objects, and (n,) weights


def train_templates(heads: Heads, photos: Sequence[Labelled], trainer: Trainer) -> Heads:
    examples, unrelated = defaultdict(list), []
    for photo in photos:
        for subject, relation, object in photo.triplets:
            examples[relation].append((subject.box, object.box))
        boxes = sorted(
            {box for triplet in photo.triplets for box in (triplet.subject.box, triplet.object.box)}
        )
        unrelated += permutations(boxes[:30], 2)
    if not examples:
        raise TooFewLabels('templates are estimated from "triplets", and the data has none')
    verbs = [pairs for name, pairs in examples.items() if name not in PREPOSITIONS.values()]
    examples[ANY] = [pair for pairs in verbs for pair in pairs[:_BORROWED]]
    pairs = {name: np.array(found, np.float32).reshape(-1, 2, 4) for name, found in examples.items()}
    sample = trainer.random().permutation(np.array(unrelated, np.float32))[:_UNRELATED]
    background = np.concatenate([sample, mirror(sample)])
    names = {*SPATIAL, *(name for name in pairs if len(pairs[name]) >= _MIN_EXAMPLES)} - set(COMPARATIVES)
    tables = {}
    for done, name in enumerate(sorted(names), 1):
        if (positives := _examples(name, pairs))[1].sum() >= _MIN_EXAMPLES:
            table = _fit(positives, _contrast(name, positives, background), name in DIRECTIONS)
            tables[name] = steadied(name, table).numpy()
        trainer.progress("Templates", done, len(names))
    if not tables:
        raise TooFewLabels(f"no relation has enough triplets for a template, which takes {_MIN_EXAMPLES}")
    # Other relations keep what they had. Pooling weights that began from the old templates would hide these.
    pooled = {name: table for name, table in tables_in(heads, "compatibility").items() if name not in tables}
    heads = heads.with_model("compatibility", Templates(pooled).to_parts() if pooled else {})
    return heads.with_model("templates", Templates(tables_in(heads, "templates") | tables).to_parts())


def blurred(tables: Tensor) -> Tensor:
    """Return (..., CELLS) tables with each map smoothed by a Gaussian."""
    parts = []
    for name, values in maps(tables).items():
        rows, columns = (_kernel(length, _BLUR[name]) for length in values.shape[-2:])
        parts.append((rows @ values @ columns.T).flatten(-2))
    return torch.cat(parts, -1)


def steadied(name: str, table: Tensor) -> Tensor:
    """Return a direction's table made monotonic along that direction, and any other table unchanged."""
    if name not in DIRECTIONS:
        return table
    x, y = DIRECTIONS[name]
    axis, offsets = int(x != 0), maps(table)["offset"]
    rising = offsets if x + y > 0 else offsets.flip(axis)
    rising = (rising.cummax(axis).values + rising.flip(axis).cummin(axis).values.flip(axis)) / 2
    return torch.cat([(rising if x + y > 0 else rising.flip(axis)).flatten(), table[SIDE * SIDE :]])


def _kernel(length: int, width: float) -> Tensor:
    places = torch.arange(length)
    return (-((places[:, None] - places) / width).square() / 2).softmax(-1)


def _examples(name: str, pairs: dict[str, Floats]) -> Weighted:
    """Return a relation's weighted positive pairs.

    They are its own, its opposite's with subject and object swapped, its near-synonyms', and the mirror
    images of all those.
    """
    none = np.zeros((0, 2, 4), np.float32)

    def of(name: str) -> Weighted:
        own = pairs.get(name, none)
        lent = [
            pairs.get(OPPOSITES.get(name, ""), none)[:, ::-1],
            *(pairs.get(k, none) for k in KIN.get(name, ())),
        ]
        lent = np.concatenate(lent)
        share = (
            1 if name in DIRECTIONS or OPPOSITES.get(name) == name else _BORROWED / max(len(lent), _BORROWED)
        )
        return np.concatenate([own, lent]), np.repeat(
            np.array([0.5, share / 2], np.float32), [len(own), len(lent)]
        )

    (straight, weights), (other, other_weights) = of(name), of(MIRRORS.get(name, name))
    return np.concatenate([straight, mirror(other)]), np.concatenate([weights, other_weights])


def _contrast(name: str, positives: Weighted, background: Floats) -> Weighted:
    """Return a relation's weighted negative pairs: unrelated things, and its positive pairs swapped."""
    converse = 0.95 if name in DIRECTIONS else 0.4 * (OPPOSITES.get(name, name) != name)
    pairs, weights = positives
    even = np.full(len(background), (1 - converse) * weights.sum() / len(background), np.float32)
    return np.concatenate([pairs[:, ::-1], background]), np.concatenate([converse * weights, even])


def _fit(positives: Weighted, negatives: Weighted, offsets_only: bool) -> Tensor:
    """Return the fitted (CELLS,) template. `offsets_only` is for directions, which hold at any size."""
    sides = []
    for pairs, weights in (positives, negatives):
        places = np.stack(cells(pairs[:, 0], pairs[:, 1])[: 1 if offsets_only else 3], -1)
        places, rows = np.unique(places, axis=0, return_inverse=True)
        sides.append((torch.tensor(places), torch.tensor(np.bincount(rows, weights), dtype=torch.float32)))
    counts = [blurred(torch.zeros(CELLS).index_add(0, places[:, 0], weights)) for places, weights in sides]
    estimate = ((counts[0] + 0.003) / (counts[1] + 0.003)).log() * (torch.arange(CELLS) < SIDE * SIDE)

    def loss(values: Tensor) -> Tensor:
        table, total = blurred(values), 0.05 * (values - estimate).square().sum()
        for sign, (places, weights) in zip((1, -1), sides, strict=True):
            total = total - functional.logsigmoid(sign * table[places].sum(-1)) @ weights
        return total

    return blurred(torch.tensor(minimise(estimate.numpy(), loss, steps=30)))
