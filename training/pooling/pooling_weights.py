"""Learns the pooling weights (β in the spatial pooling paper's Eq. 4), starting from the templates."""

import zlib
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from deixis.models.backbone.text_encoder import TextEncoder
from deixis.models.heads import Heads
from deixis.models.odds import log_sigmoid
from deixis.models.pooling.relations import OPPOSITES, SPATIAL
from deixis.models.pooling.templates import CELLS, DIRECTIONS, MIRRORS, SIDE, Templates, cells, maps
from deixis.models.record import Floats, Ints
from deixis.models.regions import Regions, pick
from deixis.query.graph import Query
from deixis.query.ranking.assignment import is_required, prominence, top
from deixis.query.ranking.ranker import Ranker
from deixis.training.data.corpus import Corpus
from deixis.training.data.labels import Judged, TooFewLabels
from deixis.training.data.statements import contrasts, judged_searches
from deixis.training.fitting import Trainer, minimise, ranking_loss
from deixis.training.pooling.templates import blurred, steadied

_PHOTOS, _REGIONS = 48, 4  # how many top photos are kept for a query, and top regions for a phrase
_L2_PENALTY = 0.15
_SHARPNESS, _DRIFT_PENALTY = 1.5, 0.1
_MIN_STATEMENTS = 20

Pairs = tuple[Floats, Ints]  # for N photos: (N, K, K) log-weights of pairs of boxes, and (N, K, K, 3) cells


def teaches_pooling(query: Query) -> bool:
    """Return whether a statement is one of those that the pooling weights learn from.

    They are half of those with two things and one spatial relation. The other half are left to the fusion,
    which would trust the templates too much if it met them only where they were fitted.
    """
    plain = [is_required(phrase) and not (phrase.count or phrase.position) for phrase in query.phrases]
    if plain != [True, True] or [link.negated for link in query.relations] != [False]:
        return False
    names = " ".join(sorted(phrase.names[0] for phrase in query.phrases))
    return query.relations[0].relation in SPATIAL and zlib.crc32(names.encode(errors="replace")) % 2 == 0


def train_pooling_weights(
    heads: Heads, corpus: Corpus, queries: Sequence[Judged], text: TextEncoder, trainer: Trainer
) -> Heads:
    """Return the heads with pooling weights that are learned by ranking true statements above false ones.

    A statement changes only the weights of its own relation, its opposite and its mirror image.
    """
    heads.categorise(corpus.records)
    ranker, photos = Ranker(heads.without("compatibility"), text), Regions(corpus.records)
    names = [name for name in SPATIAL if name in ranker.templates.tables]

    def usable(*statements: Query) -> bool:
        return all(teaches_pooling(each) and each.relations[0].relation in names for each in statements)

    searches = [each for each in judged_searches(corpus, queries) if each.true.any() and usable(each.query)]
    choices = [each for each in contrasts(corpus) if each.kind != "swap" and usable(each.true, each.false)]
    if len(searches) + len(choices) < _MIN_STATEMENTS:
        raise TooFewLabels(
            f"the pooling weights need {2 * _MIN_STATEMENTS} queries or choices with a spatial relation"
        )
    ranked, chosen = [], []
    for done, search in enumerate(searches, 1):
        rough = ranker.rough(ranker.encode(replace(search.query, relations=())), photos)
        rows = top(np.where(search.true | search.false, rough, -np.inf), _PHOTOS)
        pairs = _pairs(search.query, Regions(corpus.records[rows]), ranker, names)
        ranked.append((*pairs, search.true[rows], search.false[rows]))
        trainer.progress("Pooling weights", done, len(searches))
    for choice in choices:
        photo = Regions(corpus.records[choice.photo, None])
        both = zip(
            *(_pairs(query, photo, ranker, names) for query in (choice.true, choice.false)), strict=True
        )
        chosen.append((*map(np.concatenate, both), [True, False], [False, True]))
    groups = [
        [torch.tensor(np.array(column)) for column in zip(*rows, strict=True)]
        for rows in (ranked, chosen)
        if rows
    ]
    start = torch.tensor(np.array([ranker.templates.tables[name] for name in names]))

    def learned(change: Tensor) -> Tensor:
        changed = start + blurred(_shared(_as_tables(change, names), names))
        return torch.stack([steadied(name, table) for name, table in zip(names, changed, strict=True)])

    def loss(change: Tensor) -> Tensor:
        total, tables = _L2_PENALTY * change.square().sum(), learned(change).flatten()
        for things, places, true, false in groups:
            fits = functional.logsigmoid(tables[places].sum(-1))
            total = (
                total
                + ranking_loss((_SHARPNESS * (things + fits)).flatten(2).logsumexp(-1), true, false).sum()
            )
            # Ranking alone would let all the log-odds drift down, so that they were no longer calibrated.
            drift = (
                things.flatten(2).softmax(-1) * (tables - start.flatten())[places].sum(-1).flatten(2)
            ).sum(-1)
            total = total + _DRIFT_PENALTY * len(true) * drift[true].mean().square()
        return total

    change = minimise(np.zeros((len(names), 2 * SIDE + CELLS - SIDE * SIDE), np.float32), loss, steps=40)
    tables = dict(zip(names, learned(torch.tensor(change)).numpy(), strict=True))
    return heads.with_model("compatibility", Templates(tables).to_parts())


def _pairs(query: Query, photos: Regions, ranker: Ranker, names: list[str]) -> Pairs:
    [link], found = query.relations, ranker.score(ranker.encode(query), photos).candidates
    assert found is not None
    region_scores, ends = log_sigmoid(found.logits) + prominence(found.boxes), []
    for end in (link.subject, link.object):
        best = top(region_scores[:, end], _REGIONS)
        ends.append([pick(column[:, end], best) for column in (region_scores, found.boxes, found.regions)])
    (first, subjects, one), (second, objects, other) = ends
    things = first[..., None] + second[:, None] - 60 * (one[..., None] == other[:, None])
    places = np.stack(cells(subjects[:, :, None], objects[:, None]), -1) + names.index(link.relation) * CELLS
    return things.astype(np.float32), places


def _as_tables(change: Tensor, names: list[str]) -> Tensor:
    """Expand the parameters into (relations, CELLS) tables.

    The offset map has one parameter for each row and column, since one for each cell would overfit.
    """
    offsets = change[:, :SIDE, None] + change[:, None, SIDE : 2 * SIDE]
    has_other_maps = torch.tensor([name not in DIRECTIONS for name in names])[:, None]
    return torch.cat([offsets.flatten(1), change[:, 2 * SIDE :] * has_other_maps], -1)


def _shared(tables: Tensor, names: list[str]) -> Tensor:
    """Return the tables with each relation's change shared with its opposite and its mirror image."""

    def flipped(tables: Tensor, name: str | None, axes: dict[str, list[int]]) -> Tensor:
        if name not in names:
            return torch.zeros(CELLS)
        parts = maps(tables[names.index(name)]).items()
        return torch.cat([values.flip(axes.get(part, [])).flatten() for part, values in parts])

    converse = {"offset": [0, 1], "contact": [0], "depth": [0]}
    tables = tables + torch.stack([flipped(tables, OPPOSITES.get(name), converse) for name in names])
    return (
        tables + torch.stack([flipped(tables, MIRRORS.get(name, name), {"offset": [1]}) for name in names])
    ) / 2
