"""Proposals for grounding, where a plural may mean the union of several regions."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from deixis.models.boxes import area, shared
from deixis.models.pirc.evidence import Evidence
from deixis.models.record import Floats, Ints
from deixis.models.regions import Regions
from deixis.query.grounding.mentions import Mentions
from deixis.query.ranking.proposals import Proposer

SINGLES = 20
GROUP_SIZES = (2, 3, 4, 6, 9)


@dataclass(frozen=True)
class MentionProposals:
    """M proposals for each of B mentions."""

    regions: Ints  # (B, M): the region whose vector represents each proposal
    boxes: Floats  # (B, M, 4)
    evidence: Floats  # (B, M, E): the columns of `Evidence` and `GroupEvidence`, and any of later stages


def propose_with_groups(mentions: Mentions, photos: Regions, proposer: Proposer) -> MentionProposals:
    """Return each mention's SINGLES best regions, its cells' extent, and a union for each of GROUP_SIZES."""
    parts = []
    for rows in np.split(np.arange(len(mentions)), 1 + np.flatnonzero(np.diff(mentions.photos))):
        photo = Regions(photos.records[mentions.photos[rows[:1]]])
        found = proposer.propose(mentions.vectors.taken(mentions.phrases[rows]), photo, SINGLES)
        parts.append(_with_groups(found.regions[0], found.boxes[0], found.evidence[0]))
    return MentionProposals(*map(np.concatenate, zip(*parts, strict=True)))


def _with_groups(regions: Ints, boxes: Floats, evidence: Floats) -> tuple[Ints, Floats, Floats]:
    singles, lags = boxes[:, :SINGLES], evidence[..., Evidence.DETECTOR_LAG]
    members, scores = _members(singles), lags[:, None, :SINGLES]
    sizes = members.sum(-1, keepdims=True, dtype=np.float32)
    low = np.where(members[..., None], singles[:, None, :, :2], 1).min(2)
    high = np.where(members[..., None], singles[:, None, :, 2:], 0).max(2)
    boxes = np.concatenate([boxes, np.concatenate([low, high], -1)], 1)
    outside = shared(boxes[:, :, None], singles[:, None]) < 0.7 * area(singles)[:, None]
    group_columns = [
        np.hstack([lags, np.where(members, scores, 0).min(-1)]),
        np.where(outside, scores, -4).max(-1),
        np.log(np.hstack([np.ones_like(lags), sizes[..., 0]])),
        np.log((np.exp(scores) * ~outside).sum(-1) + 0.1),
    ]
    evidence = np.concatenate([evidence, (members / sizes) @ evidence[:, :SINGLES]], 1)
    regions = np.hstack([regions, regions[:, [0] * len(GROUP_SIZES)]])
    return regions, boxes, np.concatenate([evidence, np.stack(group_columns, -1)], -1)


def _members(boxes: Floats) -> NDArray[np.bool_]:
    """Return (B, len(GROUP_SIZES), SINGLES): the best few regions that do not repeat a better one."""
    sizes = area(boxes)
    inside = shared(boxes[:, :, None], boxes[:, None]) / np.minimum(sizes[:, :, None], sizes[:, None])
    distinct = np.tril(inside > 0.8, -1).sum(-1) == 0
    return distinct[:, None] & (distinct.cumsum(-1)[:, None] <= np.array(GROUP_SIZES)[:, None])
