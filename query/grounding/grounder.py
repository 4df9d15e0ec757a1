"""Runs PIRC Net's three networks in turn: PIN indexes proposals, IRN adds some, and PRN picks one.

Training uses the same steps, with each network's inputs named as its `forward` names them.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from deixis.models.backbone.text_encoder import TextEncoder
from deixis.models.boxes import iou
from deixis.models.heads import Heads
from deixis.models.odds import log_softmax, sigmoid
from deixis.models.pirc.evidence import Evidence
from deixis.models.record import CATEGORIES, Floats, Ints
from deixis.models.regions import Regions, direction, pick
from deixis.query.grounding.groups import SINGLES, MentionProposals, propose_with_groups
from deixis.query.grounding.mentions import Mentions
from deixis.query.ranking.instance_scores import InstanceScores

type Inputs = dict[str, NDArray[Any]]

_NETWORKS = {"pin": "pin/ranker", "irn": "irn/regressor", "prn": "prn/referents"}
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
        """(B, 4): the box that is likeliest to overlap the right one, since near twins share their chance."""
        agrees = sigmoid((iou(self.boxes[:, :, None], self.boxes[:, None]) - 0.5) / 0.1)
        return pick(self.boxes, np.vecdot(agrees, np.exp(log_softmax(2 * self.scores))[:, None]).argmax(-1))


class Grounder:
    """Grounds mentions, computing each stage when it is first needed. Photos' categories must be current."""

    def __init__(self, heads: Heads, text: TextEncoder, mentions: Mentions, photos: Regions) -> None:
        self._heads, self._mentions, self._photos = heads, mentions, photos
        self._instances = InstanceScores(heads, text)

    def stages(self) -> list[str]:
        return ["detector", *(stage for stage, name in _NETWORKS.items() if name in self._heads.arrays)]

    def ranking(self, stage: str | None = None) -> Ranking:
        """Return the ranking after a stage, by default the last that the heads have."""
        return getattr(self, f"_after_{stage or self.stages()[-1]}")

    def pin_inputs(self, rows: Ints) -> Inputs:
        return self._visual(self._proposals, rows) | {"phrase": self._mentions.features[rows]}

    def irn_inputs(self, rows: Ints, mirrored: bool = False) -> Inputs:
        """Return IRN's inputs for some mentions. `mirrored` swaps left and right in the linking words."""
        sources = self._mentions.neighbours[rows, :_SOURCES]
        return {
            "appearance": self._appearance(self._indexed.regions[sources, 0], rows),
            "boxes": self._indexed.boxes[sources, 0],
            "phrase": self._mentions.features[rows],
            "categories": self._categories[sources] * CATEGORIES + self._categories[rows, None],
            "links": self._links(rows, mirrored)[:, :_SOURCES],
        }

    def prn_inputs(self, rows: Ints, mirrored: bool = False) -> Inputs:
        mentions, others = self._mentions, self._mentions.neighbours[rows]
        present = mentions.steps[rows, :, None] != 0
        return self._visual(self._augmented, rows) | {
            "phrase": mentions.features[rows],
            "usual": self._usual[rows],
            "sentence": mentions.sentences[rows],
            "others": mentions.features[others],
            "links": self._links(rows, mirrored),
            "places": self._indexed.boxes[others, :_PLACES],
            "chances": np.exp(self._indexed.evidence[others, :_PLACES, -1]) * present,
        }

    @cached_property
    def _categories(self) -> Ints:
        return self._instances.proposer.categories(self._mentions.vectors)[self._mentions.phrases]

    @cached_property
    def _usual(self) -> Floats:
        return self._instances.usual(self._mentions.vectors)[self._mentions.phrases]

    @cached_property
    def _proposals(self) -> MentionProposals:
        return propose_with_groups(self._mentions, self._photos, self._instances.proposer)

    @cached_property
    def _after_detector(self) -> Ranking:
        found = self._proposals
        return Ranking(found.boxes[:, :SINGLES], 2 * (found.evidence[:, :SINGLES, Evidence.DETECTOR] - 1))

    @cached_property
    def _after_pin(self) -> Ranking:
        scores, boxes = self._run("pin", self.pin_inputs)
        return Ranking(boxes, scores)

    @cached_property
    def _indexed(self) -> MentionProposals:
        """PIN's best proposals, best first. Their evidence ends with its logit and its log-probability."""
        ranked, found = self._after_pin, self._proposals
        order = np.argsort(-ranked.scores, -1)[:, :_INDEXED]
        scores = np.stack([ranked.scores / 3, log_softmax(ranked.scores).clip(-12)], -1)
        evidence = np.concatenate([pick(found.evidence, order), pick(scores, order)], -1)
        return MentionProposals(pick(found.regions, order), pick(ranked.boxes, order), evidence)

    @cached_property
    def _regressed(self) -> Floats:
        return self._run("irn", self.irn_inputs)[0]

    @cached_property
    def _agreement(self) -> Floats:
        """(B, M, _SOURCES): the overlap of PIN's proposals, and then IRN's own, with IRN's predictions."""
        boxes, present = np.hstack([self._indexed.boxes, self._regressed]), self._mentions.steps != 0
        return iou(boxes[:, :, None], self._regressed[:, None]) * present[:, None, :_SOURCES]

    @cached_property
    def _augmented(self) -> MentionProposals:
        """PIN's proposals with IRN's boxes added (Eq. 6), which take the nearest proposal's features."""
        indexed = self._indexed
        overlaps = iou(self._regressed[:, :, None], indexed.boxes[:, None])
        nearest = overlaps.argmax(-1)
        evidence = np.hstack([indexed.evidence, pick(indexed.evidence, nearest)])
        evidence[:, _INDEXED:, -1] -= 3
        borrowed = np.pad(1.5 - overlaps.max(-1), ((0, 0), (_INDEXED, 0)))[..., None]
        return MentionProposals(
            np.hstack([indexed.regions, pick(indexed.regions, nearest)]),
            np.hstack([indexed.boxes, self._regressed]),
            np.concatenate([evidence[..., :-1], 2 * self._agreement, borrowed, evidence[..., -1:]], -1),
        )

    @cached_property
    def _after_irn(self) -> Ranking:
        found = self._augmented
        return Ranking(found.boxes, found.evidence[..., -1] + self._agreement.sum(-1))

    @cached_property
    def _after_prn(self) -> Ranking:
        return Ranking(self._augmented.boxes, self._run("prn", self.prn_inputs)[0])

    def _links(self, rows: Ints, mirrored: bool) -> Ints:
        return (self._mentions.mirrored_links if mirrored else self._mentions.links)[rows]

    def _visual(self, found: MentionProposals, rows: Ints) -> Inputs:
        appearance = self._appearance(found.regions[rows], rows)
        return {"appearance": appearance, "boxes": found.boxes[rows], "evidence": found.evidence[rows]}

    def _appearance(self, regions: Ints, rows: Ints) -> Floats:
        return direction(self._photos.vectors_at(regions, self._mentions.photos[rows]))

    def _run(self, stage: str, inputs: Callable[[Ints], Inputs]) -> list[Floats]:
        rows, network = np.arange(len(self._mentions)), self._heads.network(_NETWORKS[stage])
        chunks = np.split(rows, range(_CHUNK, len(rows), _CHUNK))
        outputs = [network(*inputs(chunk).values()) for chunk in chunks]
        return [np.concatenate(column) for column in zip(*outputs, strict=True)]
