"""Fits PIRC Net to phrases with boxes: PIN (Eq. 1 to 3), then IRN (Eq. 5), then PRN (Eq. 11)."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from deixis.models.backbone.text_encoder import TextEncoder
from deixis.models.box_features import deltas
from deixis.models.boxes import iou
from deixis.models.heads import Heads
from deixis.models.pirc.irn import Regressor
from deixis.models.pirc.pin import Classifier, Ranker
from deixis.models.pirc.prn import Reranker
from deixis.models.record import CATEGORIES, REGIONS, Floats, Ints, Records
from deixis.models.regions import Regions
from deixis.query.graph import Box
from deixis.query.grounding.grounder import Grounder
from deixis.query.grounding.mentions import LINKS, Mentions, Sentence
from deixis.query.grounding.proposals import categories_of
from deixis.training.data.labels import Caption, Labelled, Marked, TooFewLabels
from deixis.training.fitting import Trainer, exported, tensors

_RIGHT = 0.5  # IoU
_MARGIN = 1.0
SAMPLE = np.zeros(2, np.intp)


class Phrases:
    """The marked phrases of some photos. A photo with none lends the names of its objects."""

    def __init__(self, photos: Sequence[Labelled], records: Records, text: TextEncoder) -> None:
        marked = [(row, caption) for row, photo in enumerate(photos) for caption in _marked(photo)]
        self.boxes = [phrase.boxes for _, caption in marked for phrase in caption.phrases]
        self.rows = np.flatnonzero([bool(boxes) for boxes in self.boxes])
        if not len(self.rows):
            raise TooFewLabels("no phrase or object in the data has a box. With captions alone, train wpin.")
        sentences = [
            Sentence.marked(text, [phrase.text for phrase in phrases], [phrase.start for phrase in phrases])
            for _, (text, phrases) in marked
        ]
        self.mentions = Mentions.of(sentences, [row for row, _ in marked], text)
        self.targets = np.array([_enclosing(boxes) for boxes in self.boxes], np.float32)
        self._records = records

    def regions(self, heads: Heads) -> Regions:
        heads.categorise(self._records)
        return Regions(self._records)

    def grounder(self, heads: Heads) -> Grounder:
        return Grounder(heads, self.mentions, self.regions(heads))


def train_pin(heads: Heads, phrases: Phrases, trainer: Trainer) -> Heads:
    centres = cluster(phrases.mentions, phrases.rows, trainer)
    regions = phrases.regions(heads.without("pin"))
    labels = np.zeros((len(regions), REGIONS, CATEGORIES), np.float32)
    categories = categories_of(phrases.mentions, centres)
    for row in phrases.rows:
        photo, boxes = phrases.mentions.photos[row], np.array([*phrases.boxes[row], phrases.targets[row]])
        labels[photo, iou(regions.boxes[photo, :, None], boxes).max(-1) > _RIGHT, categories[row]] = 1
    classifier = Classifier()

    def classification(rows: Ints) -> Tensor:
        logits = classifier(**tensors(classifier_inputs(regions, rows)))
        # Positives are rare, and weighing them up centres the logits in the range that is stored.
        weight = torch.tensor(10.0)
        return functional.binary_cross_entropy_with_logits(
            logits, torch.tensor(labels[rows]), pos_weight=weight
        )

    trainer.fit("PIN, stage 1", classifier, np.arange(len(regions)), classification, epochs=6, batch=16)
    parts = {"centres": centres, "classifier": exported(classifier, classifier_inputs(regions, SAMPLE))}
    grounder = phrases.grounder(heads.with_model("pin", parts))
    sample = grounder.pin_inputs(SAMPLE)
    ranker = Ranker(sample["evidence"].shape[-1], sample["phrase"].shape[-1])

    def ranking(rows: Ints) -> Tensor:
        given, target = _mirrored(tensors(grounder.pin_inputs(rows)), phrases.targets[rows])
        scores, boxes = ranker(**given)
        near = (iou(given["boxes"], target) - 0.25).relu().sqrt()
        errors = functional.smooth_l1_loss(
            deltas(boxes, target), torch.zeros_like(boxes), reduction="none", beta=0.1
        )
        regression = (errors.mean(-1) + 1 - iou(boxes, target)) * near
        return _ranking_loss(scores, iou(boxes.detach(), target)) + 4 * regression.sum() / (near.sum() + 1)

    trainer.fit("PIN, stage 2", ranker, phrases.rows, ranking, epochs=8)
    return heads.with_model("pin", parts | {"ranker": exported(ranker, sample, outputs=2)})


def train_irn(heads: Heads, phrases: Phrases, trainer: Trainer) -> Heads:
    trainer.random()
    grounder = phrases.grounder(heads)
    sample = grounder.irn_inputs(SAMPLE)
    regressor = Regressor(sample["phrase"].shape[-1], LINKS)

    def regression(rows: Ints) -> Tensor:
        given, target = _mirrored(tensors(grounder.irn_inputs(rows)), phrases.targets[rows])
        boxes = regressor(**given)
        errors = functional.smooth_l1_loss(boxes, target.expand_as(boxes), reduction="none", beta=0.05).sum(
            -1
        )
        present = torch.tensor(phrases.mentions.steps[rows, : boxes.shape[1]] != 0)
        return ((errors + 1 - iou(boxes, target)) * present).mean()

    trainer.fit("IRN", regressor, phrases.rows, regression, epochs=6)
    return heads.with_model("irn", {"regressor": exported(regressor, sample)})


def train_prn(heads: Heads, phrases: Phrases, trainer: Trainer) -> Heads:
    trainer.random()
    regions, mentions = phrases.regions(heads), phrases.mentions
    # Some sentences are tried on the wrong photo too, so that scores can be compared between photos.
    strays = np.flatnonzero(mentions.photos < len(regions) // 8)
    both = mentions.taken(np.concatenate([np.arange(len(mentions)), strays]))
    both = replace(both, photos=np.concatenate([mentions.photos, len(regions) - 1 - mentions.photos[strays]]))
    targets = np.concatenate([phrases.targets, np.zeros((len(strays), 4), np.float32)])
    grounder = Grounder(heads, both, regions)
    sample = grounder.prn_inputs(SAMPLE)
    reranker = Reranker(sample["evidence"].shape[-1], sample["phrase"].shape[-1], LINKS)

    def ranking(rows: Ints) -> Tensor:
        given, target = _mirrored(tensors(grounder.prn_inputs(rows)), targets[rows])
        scores, overlaps = reranker(**given), iou(given["boxes"], target)
        right = overlaps > _RIGHT
        best = scores.masked_fill(~right, -1e4).amax(-1, keepdim=True)
        margin = ((_MARGIN + scores - best).relu() * (~right & right.any(-1, keepdim=True))).sum(-1).mean()
        return _ranking_loss(scores, overlaps) + 0.1 * margin

    rows = np.concatenate([phrases.rows, len(mentions) + np.arange(len(strays))])
    trainer.fit("PRN", reranker, rows, ranking, epochs=4, rate=2e-3)
    return heads.with_model("prn", {"reranker": exported(reranker, sample)})


def cluster(mentions: Mentions, rows: Ints, trainer: Trainer) -> Floats:
    """The centres of the phrase categories, by spherical k-means."""
    points = mentions.features[rows, : mentions.sentences.shape[1]]
    distinct = np.unique(points, axis=0)
    centres = distinct[trainer.random().choice(len(distinct), CATEGORIES, replace=len(distinct) < CATEGORIES)]
    for _ in range(25):
        nearest = (points @ centres.T).argmax(-1)
        centres = 1e-3 * centres + np.eye(CATEGORIES, dtype=np.float32)[nearest].T @ points
        centres /= np.linalg.norm(centres, axis=-1, keepdims=True)
    return centres


def classifier_inputs(regions: Regions, rows: Ints) -> dict[str, Floats]:
    some = Regions(regions.records[rows])
    return {"vectors": some.vectors, "boxes": some.boxes}


def _ranking_loss(scores: Tensor, overlaps: Tensor) -> Tensor:
    """Eq. 2 with every right proposal counted, and a term that makes each score a log-odds of being right."""
    rightness = ((overlaps - _RIGHT) / 0.06).sigmoid()
    found = (scores.log_softmax(-1) + (rightness + 1e-6).log()).logsumexp(-1) * (overlaps > _RIGHT).any(-1)
    return 4 * functional.binary_cross_entropy_with_logits(scores, rightness) - found.mean()


def _mirrored(given: dict[str, Tensor], targets: Floats) -> tuple[dict[str, Tensor], Tensor]:
    """Half of the batches are seen in a mirror. The networks leave left and right to the templates."""
    boxes = {name: given[name] for name in ("boxes", "places") if name in given}
    boxes["target"] = torch.tensor(targets)[:, None]
    if torch.rand(()) < 0.5:
        flip = torch.tensor([1.0, 0, 1, 0])
        boxes = {name: flip + box[..., [2, 1, 0, 3]] * (1 - 2 * flip) for name, box in boxes.items()}
    target = boxes.pop("target")
    return given | boxes, target


def _marked(photo: Labelled) -> list[Caption]:
    if captions := [caption for caption in photo.captions if caption.phrases]:
        return captions
    names: dict[str, list[Box]] = {}
    for name, box in photo.objects or ():
        names.setdefault(name, []).append(box)
    texts = {(f"{len(boxes)} {name}" if boxes[1:] else f"a {name}"): boxes for name, boxes in names.items()}
    return [Caption(text, [Marked(text, 0, boxes)]) for text, boxes in texts.items()]


def _enclosing(boxes: Sequence[Box]) -> Box:
    x0, y0, x1, y1 = zip(*boxes or [(0.0, 0.0, 0.0, 0.0)], strict=True)
    return min(x0), min(y0), max(x1), max(y1)
