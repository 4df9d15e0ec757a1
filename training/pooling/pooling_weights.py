"""Learns the pooling weights (β of the first paper's Eq. 4) by ranking, starting from the templates."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from deixis.models.backbone.text_encoder import TextEncoder
from deixis.models.heads import Heads
from deixis.models.odds import log_sigmoid
from deixis.models.pooling.relations import OPPOSITES
from deixis.models.pooling.templates import CELLS, SIDE, Templates, cells
from deixis.models.record import Records
from deixis.models.regions import Regions, pick
from deixis.query.ranking.assignment import is_required, top
from deixis.query.ranking.ranker import Ranker
from deixis.training.data.judgements import Judgements
from deixis.training.data.labels import Judged
from deixis.training.fitting import Trainer, minimise, ranking_loss
from deixis.training.pooling.templates import MIRRORS, blurred, steadied

_PHOTOS, _REGIONS = 48, 4  # the likeliest, for each query and each of its phrases
_STIFFNESS = 0.05


def train_pooling(
    heads: Heads,
    queries: Sequence[Judged],
    judgements: Judgements,
    records: Records,
    text: TextEncoder,
    trainer: Trainer,
) -> Heads:
    """Only queries of two things and one relation teach it, and only about that relation and its like."""
    ranker, regions = Ranker(heads, text), Regions(records)
    tables = ranker.templates.tables
    pairs = [
        judged for judged in queries if _is_pair(judged) and judged.query.relations[0].relation in tables
    ]
    if not pairs:
        return heads
    taught = {judged.query.relations[0].relation for judged in pairs}
    names = sorted({like for name in taught for like in (name, OPPOSITES.get(name, name)) if like in tables})
    columns = []
    for done, judged in enumerate(pairs, 1):
        [link], found = (
            judged.query.relations,
            ranker.score(ranker.encode(judged.query), regions, ()).candidates,
        )
        assert found is not None
        photos = top(log_sigmoid(found.logits.max(-1)).sum(-1), _PHOTOS)
        ends = []
        for end in (link.subject, link.object):
            best = top(found.logits[photos, end], _REGIONS)
            ends.append(
                [pick(column[photos, end], best) for column in (found.logits, found.boxes, found.regions)]
            )
        (first, subjects, one), (second, objects, other) = ends
        things = (
            log_sigmoid(first)[..., None]
            + log_sigmoid(second)[:, None]
            - 60 * (one[..., None] == other[:, None])
        )
        places = (
            np.stack(cells(subjects[:, :, None], objects[:, None]), -1) + names.index(link.relation) * CELLS
        )
        columns.append((things, places, *(mask[photos] for mask in judgements.of(judged))))
        trainer.progress("Pooling weights", done, len(pairs))
    things, places, relevant, wrong = (
        torch.tensor(np.array(column)) for column in zip(*columns, strict=True)
    )
    start = torch.tensor(np.array([tables[name] for name in names]))

    def learned(change: Tensor) -> Tensor:
        # A weight for each cell learns the training photos by heart. One for each row and column does not.
        shifts = _shared(change[:, 0, :, None] + change[:, 1, None], names)
        changed = start + blurred(functional.pad(shifts.flatten(1), (0, CELLS - SIDE * SIDE)))
        return torch.stack([steadied(name, table) for name, table in zip(names, changed, strict=True)])

    def loss(change: Tensor) -> Tensor:
        fits = functional.logsigmoid(learned(change).flatten()[places].sum(-1))
        scores = 1.5 * (things + fits).flatten(2).amax(-1)
        return ranking_loss(scores, relevant, wrong).sum() + _STIFFNESS * change.square().sum()

    weights = learned(torch.tensor(minimise(np.zeros((len(names), 2, SIDE), np.float32), loss, steps=40)))
    parts = Templates(dict(zip(names, weights.numpy(), strict=True))).to_parts()
    return heads.with_model("compatibility", heads.parts("compatibility") | parts)


def _is_pair(judged: Judged) -> bool:
    query = judged.query
    plain = [is_required(phrase) and not (phrase.count or phrase.position) for phrase in query.phrases]
    return (
        bool(judged.relevant)
        and plain == [True, True]
        and [link.negated for link in query.relations] == [False]
    )


def _shared(change: Tensor, names: list[str]) -> Tensor:
    """A relation changes as its opposite does, turned round, and as its mirror image does."""

    def of(change: Tensor, name: str | None) -> Tensor:
        return change[names.index(name)] if name in names else torch.zeros(SIDE, SIDE)

    change = change + torch.stack([of(change, OPPOSITES.get(name)).flip(0, 1) for name in names])
    return (change + torch.stack([of(change, MIRRORS.get(name, name)).flip(1) for name in names])) / 2
