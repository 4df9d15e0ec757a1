"""PIRC Net's three networks in turn: PIN indexes proposals, IRN adds some, and PRN picks one.

Training uses the same steps, with each network's inputs named as its `forward` names them.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from deixis.models.boxes import iou
from deixis.models.heads import Heads
from deixis.models.odds import log_softmax
from deixis.models.record import CATEGORIES, Floats, Ints
from deixis.models.regions import Regions, direction, pick
from deixis.query.grounding.mentions import Mentions
from deixis.query.grounding.proposals import SINGLES, Proposals, categories_of, propose

Inputs: TypeAlias = dict[str, NDArray[Any]]

_INDEXED = 10  # proposals that PIN passes on
_SOURCES = 2  # the neighbours that IRN starts from: the phrases before and after
_PLACES = 2  # of each neighbour's proposals, that PRN sees
_CHUNK = 512


@dataclass(frozen=True)
class Ranking:
    """Each of B phrases' proposals after one stage."""

    boxes: Floats  # (B, M, 4)
    scores: Floats  # (B, M) logits

    @property
    def best(self) -> Floats:
        return pick(self.boxes, self.scores.argmax(-1))


class Grounder:
    """Each stage is worked out when it is first asked for. The photos' categories must be current."""

    def __init__(self, heads: Heads, mentions: Mentions, photos: Regions) -> None:
        self._heads, self.mentions, self._photos = heads, mentions, photos

    def stages(self) -> list[str]:
        return ["detector", *(model for model in ("pin", "irn", "prn") if model in self._heads)]

    def ranking(self, stage: str | None = None) -> Ranking:
        """After a stage, by default the last that the heads have."""
        return getattr(self, f"_after_{stage or self.stages()[-1]}")

    @cached_property
    def categories(self) -> Ints:
        centres = self._heads.arrays.get("pin/centres")
        return (
            np.zeros(len(self.mentions), np.intp)
            if centres is None
            else categories_of(self.mentions, centres)
        )

    @cached_property
    def proposals(self) -> Proposals:
        return propose(self.mentions, self._photos, self.categories)

    def pin_inputs(self, rows: Ints) -> Inputs:
        return self._visual(self.proposals, rows) | {"phrase": self.mentions.features[rows]}

    def irn_inputs(self, rows: Ints) -> Inputs:
        sources = self._neighbours[rows, :_SOURCES]
        return {
            "looks": self._looks(self._indexed.regions[sources, 0], rows),
            "boxes": self._indexed.boxes[sources, 0],
            "phrase": self.mentions.features[rows],
            "categories": self.categories[sources] * CATEGORIES + self.categories[rows, None],
            "links": self.mentions.links[rows, :_SOURCES],
        }

    def prn_inputs(self, rows: Ints) -> Inputs:
        mentions, others = self.mentions, self._neighbours[rows]
        present = mentions.steps[rows, :, None] != 0
        return self._visual(self._augmented, rows) | {
            "phrase": mentions.features[rows],
            "sentence": mentions.sentences[rows],
            "others": mentions.features[others],
            "links": mentions.links[rows],
            "places": self._indexed.boxes[others, :_PLACES],
            "chances": np.exp(self._indexed.evidence[others, :_PLACES, 0]) * present,
        }

    @cached_property
    def agreement(self) -> Floats:
        """(B, M, _SOURCES): the overlap of PIN's proposals, and then IRN's own, with IRN's predictions."""
        boxes = np.hstack([self._indexed.boxes, self._regressed])
        return iou(boxes[:, :, None], self._regressed[:, None]) * (
            self.mentions.steps[:, None, :_SOURCES] != 0
        )

    @cached_property
    def _neighbours(self) -> Ints:
        return self.mentions.neighbours

    @cached_property
    def _after_detector(self) -> Ranking:
        evidence = self.proposals.evidence[:, :SINGLES]
        best = 2 * (evidence[..., 7] - 1)
        return Ranking(self.proposals.boxes[:, :SINGLES], evidence[..., 1] + best)

    @cached_property
    def _after_pin(self) -> Ranking:
        scores, boxes = self._run("pin/ranker", self.pin_inputs)
        return Ranking(boxes, scores)

    @cached_property
    def _indexed(self) -> Proposals:
        """PIN's best, best first."""
        ranked, found = self._after_pin, self.proposals
        order = np.argsort(-ranked.scores, -1)[:, :_INDEXED]
        scores = np.stack([log_softmax(ranked.scores).clip(-12), ranked.scores / 3], -1)
        evidence = np.concatenate([scores, found.evidence], -1)
        return Proposals(pick(found.regions, order), pick(ranked.boxes, order), pick(evidence, order))

    @cached_property
    def _regressed(self) -> Floats:
        return self._run("irn/regressor", self.irn_inputs)[0]

    @cached_property
    def _augmented(self) -> Proposals:
        """Eq. 6. IRN's boxes have no features of their own, and borrow those of the nearest proposal."""
        indexed = self._indexed
        overlaps = iou(self._regressed[:, :, None], indexed.boxes[:, None])
        nearest = overlaps.argmax(-1)
        evidence = np.hstack([indexed.evidence, pick(indexed.evidence, nearest)])
        evidence[:, _INDEXED:, 0] -= 3
        borrowed = np.pad(1.5 - overlaps.max(-1), ((0, 0), (_INDEXED, 0)))[..., None]
        return Proposals(
            np.hstack([indexed.regions, pick(indexed.regions, nearest)]),
            np.hstack([indexed.boxes, self._regressed]),
            np.concatenate([evidence, 2 * self.agreement, borrowed], -1),
        )

    @cached_property
    def _after_irn(self) -> Ranking:
        found = self._augmented
        return Ranking(found.boxes, found.evidence[..., 0] + self.agreement.sum(-1))

    @cached_property
    def _after_prn(self) -> Ranking:
        return Ranking(self._augmented.boxes, self._run("prn/reranker", self.prn_inputs)[0])

    def _visual(self, found: Proposals, rows: Ints) -> Inputs:
        looks = self._looks(found.regions[rows], rows)
        return {"looks": looks, "boxes": found.boxes[rows], "evidence": found.evidence[rows]}

    def _looks(self, regions: Ints, rows: Ints) -> Floats:
        return direction(self._photos.vectors_at(regions, self.mentions.photos[rows]))

    def _run(self, network: str, inputs: Any) -> list[Floats]:
        rows = np.arange(len(self.mentions))
        chunks = np.split(rows, range(_CHUNK, len(rows), _CHUNK))
        outputs = [self._heads.network(network)(*inputs(chunk).values()) for chunk in chunks]
        return [np.concatenate(column) for column in zip(*outputs, strict=True)]
