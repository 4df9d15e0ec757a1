"""A query as the textual fragments of the first paper, and what they bind to in photos."""

from dataclasses import dataclass

import numpy as np

from deixis.models.heads import Heads
from deixis.models.odds import log_sigmoid
from deixis.models.record import Floats, Ints
from deixis.models.regions import RIVALRY, Regions
from deixis.query.graph import Query
from deixis.query.grounding.mentions import link_bucket

RELATIONS = 512  # buckets


@dataclass(frozen=True)
class Fragment:
    text: str
    subject: int
    object: int
    relation: int  # its bucket, or 0 for a lone phrase


@dataclass(frozen=True)
class Bound:
    fragments: list[Fragment]
    scores: Floats  # (N, F)
    regions: Ints  # (N, F, 2)

    @property
    def total(self) -> Floats:
        return log_sigmoid(self.scores).sum(-1) / np.float32(len(self.fragments) ** 0.5)


def fragments_of(query: Query) -> list[Fragment]:
    """What is ruled out makes no fragment."""
    texts = {number: phrase.text for number, phrase in enumerate(query.phrases) if not phrase.negated}
    return [Fragment(text, number, number, 0) for number, text in texts.items()] + [
        Fragment(
            f"({link.relation}, {texts[link.subject]}, {texts[link.object]})",
            link.subject,
            link.object,
            1 + link_bucket(link.relation, RELATIONS - 1),
        )
        for link in query.relations
        if not link.negated and link.subject in texts and link.object in texts
    ]


def visual_inputs(regions: Regions) -> dict[str, Floats]:
    vectors = regions.vectors.copy()
    vectors[..., -1] -= RIVALRY * regions.salience
    return {"vectors": vectors, "boxes": regions.boxes}


def textual_inputs(fragments: list[Fragment], phrases: Floats) -> dict[str, np.ndarray]:
    ends = phrases[[[fragment.subject, fragment.object] for fragment in fragments]]
    return {"ends": ends, "relations": np.array([fragment.relation for fragment in fragments])}


def bind(heads: Heads, fragments: list[Fragment], phrases: Floats, regions: Regions) -> Bound:
    inputs = visual_inputs(regions) | textual_inputs(fragments, phrases)
    return Bound(fragments, *heads.network("fragments/embedding")(*inputs.values()))
