"""The log-odds that each of a phrase's candidate boxes is an instance of it: by PRN, or by a quick rule."""

from dataclasses import dataclass

import numpy as np

from deixis.models.backbone.text_encoder import TextEncoder
from deixis.models.boxes import area, iou
from deixis.models.heads import Heads
from deixis.models.record import SCENE_DIMS, Floats, Ints
from deixis.models.regions import Regions, direction
from deixis.query.ranking.assignment import Candidates
from deixis.query.ranking.phrase_vectors import NAME, PhraseVectors
from deixis.query.ranking.proposals import Proposer

_UNTRAINED = {
    "rule": np.array([1.4, 0, -3, 0.35, 0, 0, 0, 1], np.float32),
    "stuff rule": np.array([0.8, 0, 0, -6], np.float32),
    "average photo": np.zeros(SCENE_DIMS, np.float32),
}


class InstanceScores:
    """The quick rule is linear in what the FAISS files hold, and is fitted to give PRN's answers."""

    def __init__(self, heads: Heads, text: TextEncoder) -> None:
        self._heads, parts = heads, _UNTRAINED | heads.parts("prn")
        self.rule, self.stuff_rule = parts["rule"], parts["stuff rule"]
        self.average_photo, average_noun = parts["average photo"], text.vocabulary.nouns.mean(0)
        centres = heads.arrays.get("pin/centres")
        self.proposer = Proposer(centres, average_noun, average_noun @ text.vocabulary.axes)

    def usual(self, phrases: PhraseVectors) -> Floats:
        """Return (P,): each phrase's cosine with the average training photo, scaled to order one."""
        return 50 * phrases.scene[:, :, NAME].mean(1) @ self.average_photo

    def by_prn(self, phrases: PhraseVectors, photos: Regions, count: int, preference: Floats) -> Candidates:
        """Return `count` regions and stuff for each phrase and photo, as `Proposer.propose` chooses them."""
        found = self.proposer.propose(phrases, photos, count, preference)
        photo_rows, phrase_rows = np.indices(found.regions.shape[:2]).reshape(2, -1)
        columns = {name: column.reshape(-1, *column.shape[2:]) for name, column in vars(found).items()}
        inputs = self.prn_inputs(phrases, photos, PhotoPhrases(photo_rows, phrase_rows, **columns))
        [logits] = self._heads.network("prn/instances")(*inputs.values())
        return Candidates(found.regions, found.boxes, logits.reshape(found.regions.shape))

    def prn_inputs(self, phrases: PhraseVectors, photos: Regions, rows: "PhotoPhrases") -> dict[str, Floats]:
        """Return the arguments of `InstanceScorer.forward`."""
        return {
            "appearance": direction(photos.vectors_at(rows.regions, rows.photos)),
            "boxes": rows.boxes,
            "evidence": rows.evidence,
            "phrase": phrases.directions[rows.phrases],
            "usual": self.usual(phrases)[rows.phrases],
        }

    def scene_features(self, phrases: PhraseVectors, cosines: Floats, average: Floats) -> Floats:
        """Return (N, P, 4): what the whole photo tells the rule of each phrase.

        `cosines` are the photos' (N, P) with the phrases, and `average` their (N, 1) with the average noun.
        """
        own = 100 * cosines
        columns = own - 5, own - 2 * self.usual(phrases), 100 * average, np.float32(1)
        return np.stack(np.broadcast_arrays(*columns), -1) * phrases.has_text[:, None]

    def context_rule(self, phrase: PhraseVectors) -> tuple[Floats, float]:
        """Return the whole photo's part of the rule for one phrase, as a (SCENE_DIMS,) weight and a bias."""
        # The rule is linear, so try a cosine of one with the phrase, with the average noun, and with none.
        cosines = np.eye(3, 2, dtype=np.float32)
        features = self.scene_features(phrase, cosines[:, :1], cosines[:, 1:])[:, 0]
        own, average, bias = features @ self.rule[-features.shape[1] - 1 : -1] + self.rule[-1]
        name = phrase.scene[0, :, NAME].mean(0)
        return (own - bias) * name + (average - bias) * self.proposer.average_noun, float(bias)

    def by_rule(self, found: Candidates, scene: Floats) -> Candidates:
        """Rescore candidates that hold the detector's logits, and add the whole frame as stuff."""
        shape = (*found.logits.shape[:2], 1)
        stuff = np.where(scene[..., -1] > 0, scene @ self.stuff_rule, np.float32(-99))
        regions = np.broadcast_to(-1000 - np.arange(shape[1])[:, None], shape)
        frames = np.broadcast_to(np.array([0, 0, 1, 1], np.float32), (*shape, 4))
        return Candidates(
            np.concatenate([found.regions, regions], 2),
            np.concatenate([found.boxes, frames], 2),
            np.concatenate([rule_features(found, scene) @ self.rule, stuff[..., None]], 2),
        )


@dataclass(frozen=True)
class PhotoPhrases:
    """B pairs of a photo and a phrase, with the M proposals of each."""

    photos: Ints  # (B,)
    phrases: Ints  # (B,)
    regions: Ints  # (B, M)
    boxes: Floats  # (B, M, 4)
    evidence: Floats  # (B, M, len(Evidence))


def rule_features(found: Candidates, scene: Floats) -> Floats:
    """Return (N, P, K, 8): the logit, the size, whether a better candidate overlaps, `scene`, and a one."""
    # NumPy is quick only along a long, contiguous axis, so in memory the photos come last.
    boxes, logits = np.asfortranarray(found.boxes), np.asfortranarray(found.logits)
    overlapping = iou(boxes[..., None, :], boxes[..., None, :, :]) > 0.45
    doubles = (overlapping & (logits[..., None, :] > logits[..., None])).any(-1)
    sizes = np.log(area(found.boxes).clip(max=0.05)) + 3
    columns = found.logits, sizes, doubles, *np.moveaxis(scene, -1, 0)[..., None], np.float32(1)
    return np.ascontiguousarray(np.stack(np.broadcast_arrays(*columns), -1))
