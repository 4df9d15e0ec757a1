"""PIN's first stage at query time: the few boxes that a phrase may mean, and the evidence for each."""

from dataclasses import dataclass

import numpy as np

from deixis.models.boxes import iou
from deixis.models.pirc.evidence import FRAGMENT_COLUMNS, TEXT_COLUMNS, Evidence
from deixis.models.pooling.fragments import SpatialFragments, extent, pool, pooling_weights
from deixis.models.record import CELL_DIMS, REGION_DIMS, SCENE_DIMS, Floats, Ints
from deixis.models.regions import Regions
from deixis.query.ranking.phrase_vectors import NAME, NOUN, PLURAL, PhraseVectors

# Beside the detector's logit, in choosing regions: PIN's log-odds, and a cosine with the cells.
_CATEGORY_WEIGHT, _FRAGMENT_WEIGHT = 0.1, 10
_COSINE_UNIT = np.float32(0.03)


@dataclass(frozen=True)
class Proposals:
    """M boxes for each of P phrases in each of N photos: the likeliest regions, best first, and then stuff.

    The last box is the extent of the cells that suit the phrase. It borrows the appearance and the logits of
    the proposed region that it overlaps most.
    """

    regions: Ints  # (N, P, M)
    boxes: Floats  # (N, P, M, 4)
    evidence: Floats  # (N, P, M, len(Evidence))


@dataclass(frozen=True)
class Proposer:
    centres: Floats | None  # (CATEGORIES, REGION_DIMS - 1): of PIN's phrase categories, if it is trained
    average_noun: Floats  # (SCENE_DIMS,)
    average_noun_cells: Floats  # (CELL_DIMS,)

    def categories(self, phrases: PhraseVectors) -> Ints:
        """Return (P,): each phrase's category (PIRC Net, Eq. 1)."""
        if self.centres is None:
            return np.zeros(len(phrases), np.intp)
        return (phrases.directions @ self.centres.T).argmax(-1)

    def propose(
        self, phrases: PhraseVectors, photos: Regions, count: int, preference: Floats | float = 0
    ) -> Proposals:
        """Propose `count` regions and stuff. `preference` adds (N, P, REGIONS) logits to the choice."""
        logits = phrases.best(photos.logits(phrases.detector.reshape(-1, REGION_DIMS)), 3)
        category = np.stack([photos.category(number) for number in self.categories(phrases)], 1)
        category *= self.centres is not None
        fragments = SpatialFragments(photos.records)
        whole, cells = self._cosines(phrases, photos, fragments)
        appeal = logits.mean(2) + _CATEGORY_WEIGHT * category + preference
        appeal += _FRAGMENT_WEIGHT * pool(cells[:, :, NAME], photos.boxes)
        regions = np.argsort(-appeal, -1)[..., :count]
        boxes, stuff = photos.boxes_at(regions), extent(cells[:, :, NAME])[:, :, None]
        nearest = np.take_along_axis(regions, iou(boxes, stuff).argmax(-1, keepdims=True), -1)
        regions, boxes = np.concatenate([regions, nearest], -1), np.concatenate([boxes, stuff], 2)
        columns = (
            _detector_evidence(logits, photos.salience[:, None], category, regions)
            | _fragment_evidence(cells, fragments.rivals, boxes)
            | {
                Evidence.SCENE: whole[:, :, NAME, None] / _COSINE_UNIT - 1.5,
                Evidence.SCENE_ATTRIBUTE: (whole[:, :, NAME] - whole[:, :, NOUN])[..., None] / _COSINE_UNIT,
                Evidence.SCENE_AVERAGE_NOUN: whole[:, :, -1:] * 3 / _COSINE_UNIT,
                Evidence.HAS_TEXT: 1,
                Evidence.HAS_ATTRIBUTE: phrases.has_attribute[:, None],
                Evidence.IS_STUFF: np.arange(count + 1) == count,
            }
        )
        evidence = np.empty((*regions.shape, len(Evidence)), np.float32)
        for column in Evidence:
            evidence[..., column] = columns[column]
        evidence[~fragments.computed, ..., FRAGMENT_COLUMNS] = 0
        evidence[:, ~phrases.has_text, :, TEXT_COLUMNS] = 0
        return Proposals(regions, boxes, evidence)

    def _cosines(
        self, phrases: PhraseVectors, photos: Regions, fragments: SpatialFragments
    ) -> tuple[Floats, Floats]:
        """Return the cosines of the name, the noun and the average noun: (N, P, 3) and (N, P, 3, GRID²)."""
        whole = photos.cosines(np.vstack([phrases.scene.reshape(-1, SCENE_DIMS), self.average_noun]))
        projected = np.vstack([phrases.cells.reshape(-1, CELL_DIMS), self.average_noun_cells])

        def by_phrase(values: Floats) -> Floats:
            average = np.repeat(values[:, None, -1:], len(phrases), 1)
            return np.concatenate([phrases.best(values[:, :-1], 2), average], 2)

        return by_phrase(whole), by_phrase(fragments.cosines(whole, projected))


def _detector_evidence(
    logits: Floats, salience: Floats, category: Floats, regions: Ints
) -> dict[Evidence, Floats]:
    def proposed(values: Floats) -> Floats:
        return np.take_along_axis(values, regions, -1)

    best = logits.max(-1, keepdims=True)
    name, noun, plural = (proposed(logits[:, :, wording]) for wording in (NAME, NOUN, PLURAL))
    return {
        Evidence.DETECTOR: name / 2 + 1,
        Evidence.DETECTOR_LAG: name - best[:, :, NAME],
        Evidence.DETECTOR_BEST: best[:, :, NAME] / 2 + 1,
        Evidence.NOUN_LAG: noun - best[:, :, NOUN],
        Evidence.PLURAL_LAG: plural - best[:, :, PLURAL],
        Evidence.DETECTOR_ATTRIBUTE: name - noun,
        Evidence.DETECTOR_MARGIN: noun - proposed(salience) - 0.5,
        Evidence.SALIENCE: proposed(salience) / 2 + 1,
        Evidence.CATEGORY: proposed(category) / 3,
    }


def _fragment_evidence(cells: Floats, rivals: Floats, boxes: Floats) -> dict[Evidence, Floats | int]:
    cells, rivals, weights = cells / _COSINE_UNIT, rivals[:, None] / _COSINE_UNIT, pooling_weights(boxes)
    name, noun, average = np.moveaxis(cells @ weights.transpose(0, 1, 3, 2), 2, 0)
    rival, own = np.vecdot(weights, rivals[:, :, None]), cells[:, :, NAME]
    return {
        Evidence.FRAGMENT: name - average - 1,
        Evidence.FRAGMENT_MARGIN: name - rival + 1,
        Evidence.FRAGMENT_NOUN_MARGIN: noun - rival + 1,
        Evidence.FRAGMENT_ATTRIBUTE: 2 * (name - noun),
        Evidence.FRAGMENT_LAG: name - own.max(-1, keepdims=True) + 0.5,
        Evidence.FRAGMENT_CONTRAST: name - own.mean(-1, keepdims=True),
        Evidence.FRAGMENT_BEST_MARGIN: (own - rivals).max(-1, keepdims=True) + 0.5,
        Evidence.HAS_FRAGMENTS: 1,
    }
