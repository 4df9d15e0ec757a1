"""Each phrase's likeliest regions in a photo, and how likely they are: Eq. 4's terms for single things."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from deixis.models.boxes import iou, size
from deixis.models.heads import Heads
from deixis.models.record import REGIONS, SCENE_DIMS, Floats
from deixis.models.regions import Regions, direction, pick
from deixis.query.graph import Query
from deixis.query.ranking.assignment import Candidates, top
from deixis.query.ranking.encoded_query import Encoded
from deixis.query.ranking.geometry import place_fit

_UNSEEN = 1.0  # log-odds that a thing loses because no region shows it


def how_many(query: Query, least: int) -> int:
    """Enough for every phrase to have its own region, and for a count to be exceeded."""
    counts = [phrase.count.most or phrase.count.least for phrase in query.phrases if phrase.count]
    spare = least // 2
    return min(REGIONS, max(least, len(query.phrases) + spare, *(count + spare for count in counts)))


def detected(encoded: Encoded, regions: Regions, count: int) -> Candidates | None:
    """With the logits as `Encoded.logits` gives them. None if the query has no phrases."""
    if not encoded.query.phrases:
        return None
    logits = encoded.logits(regions)
    appeal = logits.copy()
    for number, phrase in enumerate(encoded.query.phrases):
        if phrase.box:  # in a crowd, the one that was sketched need not be among the clearest
            appeal[:, number] += place_fit(phrase, regions.boxes) / 3
    chosen = top(appeal, count)
    return Candidates(chosen, regions.boxes_at(chosen), np.take_along_axis(logits, chosen, -1))


@dataclass(frozen=True)
class Unaries:
    """Turns detected candidates' logits into log-odds that they are instances."""

    heads: Heads
    parts: Mapping[str, NDArray[Any]] = field(repr=False)

    @classmethod
    def of(cls, heads: Heads) -> "Unaries":
        untrained = {
            "rule": np.array([1.4, 0, -3, 0.35, 0, 0, 0, 1], np.float32),
            "place": np.array([0.8, 0, 0, -5], np.float32),
            "scene": np.zeros(SCENE_DIMS, np.float32),  # the mean photo
            "noun": np.zeros(SCENE_DIMS, np.float32),  # the mean noun
        }
        return cls(heads, untrained | heads.parts("compatibility"))

    def themes(self, encoded: Encoded, cosines: Floats) -> Floats:
        """(N, P, 4), from the products with `Ranker.probes`: the whole photo's view of each phrase.

        That is their match, the match less the phrase's usual one, the photo's match with any noun, and a
        one. All four are zero for a phrase that the whole-photo model has not read.
        """
        own, usual = cosines[:, :-2], encoded.themes @ self.parts["scene"]
        columns = 100 * own - 5, 100 * (own - usual), 100 * cosines[:, -2:-1] - 3, np.float32(1)
        return np.stack(np.broadcast_arrays(*columns), -1) * np.any(encoded.themes, -1, keepdims=True)

    def by_rule(self, found: Candidates, themes: Floats) -> Floats:
        """(N, P, K), by a linear rule: the verifier's quick stand-in."""
        return rule_features(found, themes) @ self.parts["rule"]

    def verified(self, encoded: Encoded, regions: Regions, found: Candidates, themes: Floats) -> Floats:
        if "verifier" not in self.parts:
            return self.by_rule(found, themes)
        inputs = verifier_inputs(encoded, regions, found, themes)
        return self.heads.network("compatibility/verifier")(*inputs.values())[0].reshape(found.logits.shape)

    def as_place(self, themes: Floats) -> Floats:
        """(N, P): log-odds by the whole photo alone, for what no box holds, such as "a sunset"."""
        return np.where(themes[..., 3] > 0, themes @ self.parts["place"] - _UNSEEN, np.float32(-99))

    def cooccurrence(self, encoded: Encoded, regions: Regions) -> Floats:
        """(N, P): the γ term, by which a photo's other things make each phrase likelier."""
        return company(regions) @ self.parts["cooccurrence"] @ direction(encoded.means).T


def rule_features(found: Candidates, themes: Floats) -> Floats:
    """(N, P, K, 8): the logit, the size, whether a better candidate overlaps it, the themes, and a one."""
    overlapping = iou(found.boxes[..., None, :], found.boxes[..., None, :, :]) > 0.45
    doubles = (overlapping & (found.logits[..., None, :] > found.logits[..., None])).any(-1)
    sizes = np.log(size(found.boxes).prod(-1).clip(max=0.05)) + 3
    columns = found.logits, sizes, doubles, *np.moveaxis(themes, -1, 0)[..., None], np.float32(1)
    return np.stack(np.broadcast_arrays(*columns), -1)


def verifier_inputs(
    encoded: Encoded, regions: Regions, found: Candidates, themes: Floats
) -> dict[str, Floats]:
    """One row for each photo and phrase."""
    logits, boxes, sides = found.logits, found.boxes, np.log(size(found.boxes))
    columns = [
        logits / 2 + 1,
        (logits - logits.max(-1, keepdims=True)) / 2,
        pick(regions.salience, found.regions) / 2 + 1,
        sides.sum(-1) / 3 + 1.3,
        sides[..., 0] - sides[..., 1],
        np.minimum(boxes[..., :2], 1 - boxes[..., 2:]).min(-1) < 0.01,
        *np.moveaxis(themes / np.array([4, 3, 2, 1], np.float32), -1, 0)[..., None],
    ]
    inputs = {
        "looks": direction(regions.vectors_at(found.regions)),
        "boxes": boxes,
        "evidence": np.stack(np.broadcast_arrays(*columns), -1),
        "phrase": np.broadcast_to(direction(encoded.means), (*logits.shape[:2], encoded.means.shape[1] - 1)),
    }
    return {name: np.ascontiguousarray(rows.reshape(-1, *rows.shape[2:])) for name, rows in inputs.items()}


def company(regions: Regions) -> Floats:
    """(N, REGION_DIMS - 1): the mean look of a photo's clearest regions."""
    return direction(regions.vectors_at(np.broadcast_to(np.arange(16), (len(regions), 16)))).mean(1)
