"""PIN's first stage at query time: the few regions, and groups of them, that a phrase may mean."""

from dataclasses import dataclass

import numpy as np

from deixis.models.boxes import area, shared
from deixis.models.record import CATEGORIES, Floats, Ints
from deixis.models.regions import RIVALRY, Regions, pick
from deixis.query.grounding.mentions import Mentions

SINGLES = 20
GROUPS = (2, 3, 4, 6, 9)  # members

_CHUNK = 512
_CATEGORY = 0.25  # its weight beside the detector's logit


@dataclass(frozen=True)
class Proposals:
    """M for each of B phrases."""

    regions: Ints  # (B, M): whose appearance stands for the proposal
    boxes: Floats  # (B, M, 4)
    evidence: Floats  # (B, M, E), beginning with a score


def categories_of(mentions: Mentions, centres: Floats) -> Ints:
    """Eq. 1."""
    return (mentions.features[:, : centres.shape[1]] @ centres.T).argmax(-1)


def propose(mentions: Mentions, photos: Regions, categories: Ints) -> Proposals:
    chunks = [slice(start, start + _CHUNK) for start in range(0, len(mentions), _CHUNK)]
    parts = [
        _propose(mentions.names[rows], mentions.photos[rows], photos, categories[rows]) for rows in chunks
    ]
    return Proposals(*map(np.concatenate, zip(*parts, strict=True)))


def _propose(names: Floats, rows: Ints, photos: Regions, categories: Ints) -> tuple[Ints, Floats, Floats]:
    wanted, rows = np.unique(rows, return_inverse=True)
    photos = Regions(photos.records[wanted])
    logits = names @ photos.vectors[rows].transpose(0, 2, 1)  # (B, 3, REGIONS)
    salience = photos.salience[rows]
    category = np.stack([photos.category(number) for number in range(CATEGORIES)], 1)[rows, categories]
    appeal = logits.mean(1) - RIVALRY * salience
    order = np.argsort(-appeal - _CATEGORY * category, -1)[:, :SINGLES]
    best = appeal.max(-1, keepdims=True)
    columns = [
        appeal - best,
        *(logits - logits.max(-1, keepdims=True)).transpose(1, 0, 2),
        logits[:, 1] - salience,
        salience / 2 + 1,
        category / 3,
        np.broadcast_to(best / 2 + 1, appeal.shape),
    ]
    evidence = pick(np.stack(columns, -1), order)
    boxes = pick(photos.boxes, order, rows)
    members = _members(boxes)
    sizes = members.sum(-1, keepdims=True, dtype=np.float32)
    low = np.where(members[..., None], boxes[:, None, :, :2], 1).min(2)
    high = np.where(members[..., None], boxes[:, None, :, 2:], 0).max(2)
    # A group is known by its weakest member, and by the best region that it leaves out.
    unions = np.concatenate([low, high], -1)
    both = np.concatenate([boxes, unions], 1)
    outside = shared(both[:, :, None], boxes[:, None]) < 0.7 * area(boxes)[:, None]
    scores = evidence[:, None, :, 0]
    weakest = np.hstack([evidence[..., 0], np.where(members, scores, 0).min(-1)])
    number = np.hstack([np.ones_like(evidence[..., 0]), sizes[..., 0]])
    held = (np.exp(scores) * ~outside).sum(-1)
    extra = np.stack([weakest, np.where(outside, scores, -4).max(-1), np.log(number), np.log(held + 0.1)], -1)
    evidence = np.concatenate([evidence, (members / sizes) @ evidence], 1)
    return np.hstack([order, order[:, [0] * len(GROUPS)]]), both, np.concatenate([evidence, extra], -1)


def _members(boxes: Floats) -> np.ndarray:
    """(B, len(GROUPS), SINGLES): the best few regions that are not doubles of better ones."""
    sizes = area(boxes)
    inside = shared(boxes[:, :, None], boxes[:, None]) / np.minimum(sizes[:, :, None], sizes[:, None])
    distinct = np.tril(inside > 0.8, -1).sum(-1) == 0
    return distinct[:, None] & (distinct.cumsum(-1)[:, None] <= np.array(GROUPS)[:, None])
