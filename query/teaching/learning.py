"""Learns a word from examples, as the two vectors that the text towers would have given it.

The ranking then treats it like any other word. There are two steps:

1. The common nouns that suit the right examples, and not the wrong ones, are blended into a first guess.
   The examples' own direction is added to it, with more weight the less those nouns explain it.
2. A logistic regression moves that guess towards the right examples, and away from the wrong ones and from
   the archive's other regions. Its Gaussian prior is centred on the guess, and is widest along the
   directions in which nouns differ. An example stands for whichever of its regions scores best, so one with
   no box is a bag of instances (multiple-instance learning).
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from deixis.indexer.store.reader import Store
from deixis.models.backbone.projection import nouns
from deixis.models.backbone.text_encoder import TextEncoder
from deixis.models.backbone.vocabulary import Vocabulary
from deixis.models.boxes import iou
from deixis.models.odds import log_sigmoid, log_softmax, sigmoid
from deixis.models.packing import unpack_levels
from deixis.models.pooling.fragments import SpatialFragments, pooling_weights
from deixis.models.record import REGION_DIMS, Floats, Records
from deixis.models.regions import Regions, unit
from deixis.query.collection import StoredPhoto, read_records
from deixis.query.graph import LearnedWord

# A region's log-odds, as a linear stand-in for PRN: from the detector's logit, and from the margin between
# the word's cosine with the region's cells and that of the best common noun.
_DETECTOR_WEIGHT, _CELL_WEIGHT, _BIAS = 1.5, 40, 3.0
_OVERLAP_WEIGHT = 10  # log-odds that a region loses for each unit of IoU with the marked box that it lacks
_GOOD_OVERLAP = 0.6  # a box that no region overlaps this well counts for less

_SHARPNESS = 1.1  # of the blend of nouns
_SURE, _RARE = 2.0, 0.02  # the log-odds above which, and the share of photos below which, nouns count alike
_THINNING = 3  # one in this many unmarked photos tells how frequent each noun is
# The weight of the examples' own direction beside the blend's, in each space, where the two have the usual
# cosine. It grows as the cosine falls.
_OWN_DETECTOR_WEIGHT, _OWN_SCENE_WEIGHT = 1.2, 0.3
_USUAL_AGREEMENT, _NOVELTY_SLOPE = 0.6, 6
_SALIENT = 30  # regions of each unmarked photo that show what regions are usually like
# The prior's covariance: that of the nouns, and multiples of their mean variance in each space.
_NOUN_SPREAD, _DETECTOR_SPREAD, _SCENE_SPREAD = 5.0, 6.0, 4.0

_SAMPLED, _HARDEST = 400, 80  # unmarked photos that are read, and those of them that are fitted
_UNMARKED_WEIGHT = 0.2
_LABEL_SLOPE, _LABEL_BIAS = 1.6, -1.0  # from the first guess's log-odds to an unmarked photo's soft label
_ROUNDS, _NEWTON_STEPS = 2, 8
_TINY = 1e-9
_CHUNK = 32  # examples that are compared with all the nouns at once


class WordVectors(NamedTuple):
    detector: Floats  # (..., REGION_DIMS)
    scene: Floats  # (..., SCENE_DIMS)


def learn_word(
    name: str, examples: Records, unmarked: Records, text: TextEncoder, meaning: WordVectors | None = None
) -> LearnedWord:
    """Return the word that some `EXAMPLE`s show. `unmarked` are records of the archive's photos.

    `meaning` is what the name already means, if it is to be refined. Without it, an example must be right.
    """
    common = WordVectors(text.projection.nouns, text.vocabulary.nouns)
    marked = _Bags.of(examples["record"], examples["box"], text.vocabulary)
    unmarked = unmarked if len(unmarked) else examples["record"]
    others = _Bags.of(unmarked, np.zeros((len(unmarked), 4), np.float32), text.vocabulary)
    guess, resembles = meaning, name
    if examples["right"].any():
        weights = _noun_weights(examples, marked.trust, unmarked, common, text.vocabulary)
        guess = _with_own_direction(_blend(weights, common), marked, examples["right"], others, common)
        if meaning:
            guess = _blend(np.full(2, 0.5), WordVectors(*map(np.stack, zip(guess, meaning, strict=True))))
        else:
            resembles = nouns()[weights.argmax()]
    assert guess
    detector, scene = _fit(guess, marked, examples["right"], others, common)
    return LearnedWord(name, resembles, tuple(detector.tolist()), tuple(scene.tolist()))


def noun_log_odds(records: Records, rows: Sequence[int], text: TextEncoder) -> Floats:
    """Return (N, REGIONS, len(rows)): the log-odds that each region shows each of some common nouns."""
    words = WordVectors(text.projection.nouns[rows], text.vocabulary.nouns[rows])
    return _Bags.of(records, np.zeros((len(records), 4), np.float32), text.vocabulary).logits(words)


def sample_photos(stores: Sequence[Store], count: int = _SAMPLED) -> Records:
    """Return the records of about `count` photos, which are the same until the indexes change."""
    random, photos = np.random.default_rng(0), []
    for store in stores:
        live = np.flatnonzero(store.live())
        chosen = random.choice(live, min(len(live), count // len(stores) + 1), replace=False)
        photos += [StoredPhoto(store, number) for number in sorted(chosen.tolist())]
    return read_records(photos)


@dataclass(frozen=True)
class _Bags:
    """N photos as bags of REGIONS instances, whose log-odds are linear in a word's vectors."""

    regions: Floats  # (N, REGIONS, REGION_DIMS - 1)
    scenes: Floats  # (N, SCENE_DIMS)
    cells: Floats  # (N, REGIONS, CELL_DIMS): how the cells under each region differ from the whole photo
    axes: Floats  # (SCENE_DIMS, CELL_DIMS)
    biases: Floats  # (N, REGIONS)
    penalties: Floats  # (N, REGIONS): for not being at the marked box
    trust: Floats  # (N,), up to 1

    @classmethod
    def of(cls, records: Records, boxes: Floats, vocabulary: Vocabulary) -> "_Bags":
        """`boxes` are (N, 4), and all zeros where the thing may be anywhere."""
        photos, fragments, boxed = Regions(records), SpatialFragments(records), np.flatnonzero(boxes.any(1))
        overlaps = np.ones(photos.boxes.shape[:2], np.float32)
        overlaps[boxed] = iou(photos.boxes[boxed], boxes[boxed, None])
        best = overlaps.max(1, keepdims=True)
        pooling = pooling_weights(photos.boxes)
        pooling[boxed] = pooling_weights(boxes[boxed, None])
        rivals = fragments.rivals.astype(np.float32)
        stale = ~fragments.computed  # each of their cells is the whole photo
        rivals[stale] = (photos.scenes[stale] @ vocabulary.nouns.T).max(1, keepdims=True)
        rival = np.vecdot(pooling, rivals[:, None])
        return cls(
            _DETECTOR_WEIGHT * photos.vectors[..., :-1],
            _CELL_WEIGHT * photos.scenes,
            _CELL_WEIGHT * pooling @ unpack_levels(records["cell_codes"], records["cell_steps"]),
            vocabulary.axes,
            _DETECTOR_WEIGHT * photos.search_biases - _CELL_WEIGHT * rival + _BIAS,
            np.where(overlaps < best / 2, np.float32(99), _OVERLAP_WEIGHT * (best - overlaps)),
            (best[:, 0] / _GOOD_OVERLAP).clip(0.1, 1),
        )

    def logits(self, words: WordVectors) -> Floats:
        """Return (N, REGIONS, W): each region's log-odds for each of W words, less its penalty."""
        logits = self.regions @ words.detector[:, :-1].T + self.cells @ (words.scene @ self.axes).T
        return logits + (self.scenes @ words.scene.T)[:, None] + (self.biases - self.penalties)[..., None]

    def best_instances(self, word: WordVectors) -> tuple[Floats, Floats]:
        """Return each photo's best region, as (N, D) features to multiply by `_joined(word)`, and a bias."""
        logits = self.logits(WordVectors(word.detector[None], word.scene[None]))[..., 0]
        best = np.arange(len(logits)), logits.argmax(1)
        features = np.hstack([self.regions[best], self.scenes + self.cells[best] @ self.axes.T])
        return features, self.biases[best]


def _noun_weights(
    examples: Records, trust: Floats, unmarked: Records, common: WordVectors, vocabulary: Vocabulary
) -> Floats:
    """Return each common noun's share of the first guess."""

    def best_logits(records: Records, boxes: Floats) -> Floats:
        chunks = (slice(start, start + _CHUNK) for start in range(0, len(records), _CHUNK))
        return np.vstack([_Bags.of(records[c], boxes[c], vocabulary).logits(common).max(1) for c in chunks])

    right, logits = examples["right"], best_logits(examples["record"], examples["box"])
    if (unboxed := right & ~examples["box"].any(1)).any():
        # A noun that most photos show, such as "person", says little about why these ones are right.
        some = unmarked[::_THINNING]
        frequency = sigmoid(best_logits(some, np.zeros((len(some), 4), np.float32))).mean(0)
        logits[unboxed] = logits[unboxed].clip(max=_SURE) - np.log(frequency + _RARE)
    evidence = trust @ np.where(right[:, None], logits, log_sigmoid(-logits))
    # Examples are far from independent, so their evidence grows only with the root of their number.
    return np.exp(log_softmax(_SHARPNESS * evidence / np.sqrt(trust @ right)))


def _blend(weights: Floats, words: WordVectors) -> WordVectors:
    """Return the weighted mean of some words, at the length of a word, which a mean falls short of."""
    detector, scene = weights @ words.detector, weights @ words.scene
    detector[:-1] *= weights @ np.linalg.norm(words.detector[:, :-1], axis=1) / np.linalg.norm(detector[:-1])
    return WordVectors(detector.astype(np.float32), unit(scene).astype(np.float32))


def _with_own_direction(
    blend: WordVectors, marked: _Bags, right: NDArray[np.bool_], others: _Bags, common: WordVectors
) -> WordVectors:
    """Return the blend, turned towards what sets the right examples apart from the archive.

    For the detector that is the linear discriminant of their regions. For the cells it is their difference
    from the usual cell, along the directions in which texts differ.
    """
    regions, cells = np.split(marked.best_instances(blend)[0], [REGION_DIMS - 1], axis=1)
    shares = marked.trust * right / (marked.trust @ right)
    usual = unit(others.regions[:, :_SALIENT].reshape(-1, REGION_DIMS - 1))
    covariance = np.cov(usual.T)
    covariance += np.eye(len(covariance)) * (np.diag(covariance).mean() + _TINY)
    own_region = unit(np.linalg.solve(covariance, shares @ unit(regions) - usual.mean(0)))
    average_noun, axes = common.scene.mean(0), others.axes
    own_cell = axes @ ((shares @ cells - others.scenes.mean(0)) @ axes - others.cells.mean((0, 1)))
    own_cell = unit(own_cell - unit(average_noun) * (own_cell @ unit(average_noun)))
    agreement = own_region @ unit(blend.detector[:-1])
    novelty = np.clip(1 + _NOVELTY_SLOPE * (_USUAL_AGREEMENT - agreement), 0.2, 3)

    def turned(vector: Floats, step: Floats) -> Floats:
        return (np.linalg.norm(vector) * unit(unit(vector) + step)).astype(np.float32)

    detector = turned(blend.detector[:-1], novelty * _OWN_DETECTOR_WEIGHT * own_region)
    scene = average_noun + turned(blend.scene - average_noun, novelty * _OWN_SCENE_WEIGHT * own_cell)
    return WordVectors(np.append(detector, np.float32(1)), scene)


def _fit(
    guess: WordVectors, marked: _Bags, right: NDArray[np.bool_], others: _Bags, common: WordVectors
) -> WordVectors:
    """Return the likeliest word, by turns choosing each photo's best region and fitting to those."""
    word, centre, covariance = guess, _joined(guess), _prior_covariance(common)
    for _ in range(_ROUNDS):
        features, biases = marked.best_instances(word)
        other_features, other_biases = others.best_instances(word)
        hardest = np.argsort(-(other_features @ _joined(word) + other_biases))[:_HARDEST]
        features = np.vstack([features, other_features[hardest]])
        guessed = features @ centre + np.concatenate([biases, other_biases[hardest]])
        # An unmarked photo may well show the thing, so its label follows the first guess.
        soft_labels = sigmoid(_LABEL_SLOPE * guessed[len(right) :] + _LABEL_BIAS)
        labels = np.concatenate([right.astype(np.float32), soft_labels])
        weights = np.concatenate([marked.trust, np.full(len(hardest), _UNMARKED_WEIGHT)])
        spread = features @ covariance
        fitted = centre + _dual_coefficients(spread @ features.T, guessed, labels, weights) @ spread
        detector, scene = np.split(fitted.astype(np.float32), [REGION_DIMS - 1])
        word = WordVectors(np.append(detector, np.float32(1)), scene)
    return word


def _dual_coefficients(kernel: Floats, offsets: Floats, labels: Floats, weights: Floats) -> Floats:
    """Return the solution of a weighted kernel logistic regression, by Newton's method.

    The curvature has a floor, without which a step from a confident mistake would overshoot.
    """
    coefficients = np.zeros(len(labels))
    for _ in range(_NEWTON_STEPS):
        chances = sigmoid(offsets + kernel @ coefficients)
        curvature = weights * np.maximum(chances * (1 - chances), 0.1)
        hessian = np.eye(len(labels)) + curvature[:, None] * kernel
        coefficients += np.linalg.solve(hessian, weights * (labels - chances) - coefficients)
    return coefficients


def _prior_covariance(common: WordVectors) -> Floats:
    covariance = np.cov(_joined(common).T, dtype=np.float32)
    detector, scene = np.split(np.diag(covariance), [REGION_DIMS - 1])
    own = [np.full_like(detector, _DETECTOR_SPREAD * detector.mean())]
    own.append(np.full_like(scene, _SCENE_SPREAD * scene.mean()))
    return _NOUN_SPREAD * covariance + np.diag(np.concatenate(own))


def _joined(word: WordVectors) -> Floats:
    """Return a word's free parameters. The last element of a detector vector is always one."""
    return np.concatenate([word.detector[..., :-1], word.scene], -1)
