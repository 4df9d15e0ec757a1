"""Fits PIRC Net to phrases with boxes: PIN (Eq. 1 to 3), then IRN (Eq. 5), then PRN (Eq. 11)."""

from collections.abc import Sequence

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional

from deixis.child_process import call_in_child
from deixis.models.backbone.text_encoder import TextEncoder
from deixis.models.box_features import deltas
from deixis.models.boxes import iou, mirror
from deixis.models.heads import Heads
from deixis.models.pirc.irn import InterPhraseRegressor
from deixis.models.pirc.pin import CategoryClassifier, ProposalIndexer
from deixis.models.record import CATEGORIES, REGIONS, Floats, Ints
from deixis.models.regions import Regions
from deixis.query.graph import Box
from deixis.query.grounding.grounder import Grounder, Inputs
from deixis.query.grounding.mentions import LINKS, Mentions, Sentence
from deixis.training.data.corpus import Corpus
from deixis.training.data.labels import Caption, Labelled, Marked, TooFewLabels
from deixis.training.fitting import Trainer, exported, tensors

RIGHT_IOU = 0.5
SAMPLE = np.zeros(2, np.intp)


class BoxedPhrases:
    """The marked phrases of some photos. If no photo has any, the names of their objects are used."""

    def __init__(self, corpus: Corpus, text: TextEncoder) -> None:
        photos = list(enumerate(corpus.photos))
        marked = [(row, each) for row, photo in photos for each in photo.captions if each.phrases]
        marked = marked or [(row, each) for row, photo in photos for each in _named_objects(photo)]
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
        self._records, self._text = corpus.records, text

    def regions(self, heads: Heads) -> Regions:
        heads.categorise(self._records)
        return Regions(self._records)

    def grounder(self, heads: Heads) -> Grounder:
        return Grounder(heads, self._text, self.mentions, self.regions(heads))

    def found(self, heads: Heads) -> NDArray[np.bool_]:
        """Return, for each phrase with a box, whether the heads find it."""
        return iou(self.grounder(heads).ranking().best, self.targets)[self.rows] > RIGHT_IOU


def train_pin(heads: Heads, phrases: BoxedPhrases, trainer: Trainer) -> Heads:
    centres, categories = cluster(phrases.mentions, phrases.rows, trainer)
    regions = phrases.regions(heads.without("pin"))
    labels = np.zeros((len(regions), REGIONS, CATEGORIES), np.float32)
    for row in phrases.rows:
        photo, boxes = phrases.mentions.photos[row], np.array([*phrases.boxes[row], phrases.targets[row]])
        labels[photo, iou(regions.boxes[photo, :, None], boxes).max(-1) > RIGHT_IOU, categories[row]] = 1
    classifier = CategoryClassifier()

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
    ranker = ProposalIndexer(sample["evidence"].shape[-1], sample["phrase"].shape[-1])

    def ranking(rows: Ints) -> Tensor:
        given, target = tensors_seen(grounder.pin_inputs(rows), phrases.targets[rows], toss())
        scores, boxes = ranker(**given)
        near = (iou(given["boxes"], target) - 0.25).relu().sqrt()
        errors = functional.smooth_l1_loss(
            deltas(boxes, target), torch.zeros_like(boxes), reduction="none", beta=0.1
        )
        regression = (errors.mean(-1) + 1 - iou(boxes, target)) * near
        return proposal_loss(scores, iou(boxes.detach(), target)) + 4 * regression.sum() / (near.sum() + 1)

    trainer.fit("PIN, stage 2", ranker, phrases.rows, ranking, epochs=8)
    return heads.with_model("pin", parts | {"ranker": exported(ranker, sample, outputs=2)})


def train_irn(heads: Heads, phrases: BoxedPhrases, trainer: Trainer) -> Heads:
    trainer.random()
    grounder = phrases.grounder(heads)
    sample = grounder.irn_inputs(SAMPLE)
    regressor = InterPhraseRegressor(sample["phrase"].shape[-1], LINKS)

    def regression(rows: Ints) -> Tensor:
        mirrored = toss()
        given, target = tensors_seen(grounder.irn_inputs(rows, mirrored), phrases.targets[rows], mirrored)
        boxes = regressor(**given)
        errors = functional.smooth_l1_loss(boxes, target.expand_as(boxes), reduction="none", beta=0.05).sum(
            -1
        )
        present = torch.tensor(phrases.mentions.steps[rows, : boxes.shape[1]] != 0)
        return ((errors + 1 - iou(boxes, target)) * present).mean()

    trainer.fit("IRN", regressor, phrases.rows, regression, epochs=6)
    return heads.with_model("irn", {"regressor": exported(regressor, sample)})


def cluster(mentions: Mentions, rows: Ints, trainer: Trainer) -> tuple[Floats, Ints]:
    """Return the centres of the phrase categories, by spherical k-means, and each mention's category."""
    points = mentions.vectors.directions[mentions.phrases]
    units = points[rows] / np.linalg.norm(points[rows], axis=-1, keepdims=True)
    centres = call_in_child("deixis.training.pirc.categories:category_centres", units, trainer.seed)
    return centres, (points @ centres.T).argmax(-1)


def classifier_inputs(regions: Regions, rows: Ints) -> dict[str, Floats]:
    some = Regions(regions.records[rows])
    return {"vectors": some.vectors, "boxes": some.boxes}


def proposal_loss(scores: Tensor, overlaps: Tensor) -> Tensor:
    """Return Eq. 2's loss with every right proposal counted, plus one that calibrates scores as log-odds."""
    rightness = ((overlaps - RIGHT_IOU) / 0.06).sigmoid()
    found = (scores.log_softmax(-1) + (rightness + 1e-6).log()).logsumexp(-1) * (overlaps > RIGHT_IOU).any(-1)
    return 4 * functional.binary_cross_entropy_with_logits(scores, rightness) - found.mean()


def toss() -> bool:
    """Return True half of the time, to choose whether a batch is mirrored."""
    return bool(torch.rand(()) < 0.5)


def tensors_seen(inputs: Inputs, targets: Floats, mirrored: bool) -> tuple[dict[str, Tensor], Tensor]:
    """Return a batch and its (B, 1, 4) target boxes as tensors, with every box mirrored if that is asked."""
    if mirrored:
        inputs = inputs | {name: mirror(inputs[name]) for name in ("boxes", "places") if name in inputs}
        targets = mirror(targets)
    return tensors(inputs), torch.tensor(targets)[:, None]


def _named_objects(photo: Labelled) -> list[Caption]:
    names: dict[str, list[Box]] = {}
    for name, box in photo.objects or ():
        names.setdefault(name, []).append(box)
    texts = {(f"{len(boxes)} {name}" if boxes[1:] else f"a {name}"): boxes for name, boxes in names.items()}
    return [Caption(text, [Marked(text, 0, boxes)]) for text, boxes in texts.items()]


def _enclosing(boxes: Sequence[Box]) -> Box:
    x0, y0, x1, y1 = zip(*boxes or [(0.0, 0.0, 0.0, 0.0)], strict=True)
    return min(x0), min(y0), max(x1), max(y1)
