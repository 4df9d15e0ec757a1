"""Samples the statements that teach PRN to compare photos: that a name is, or is not, in a photo.

Exhaustively labelled objects give both true and false statements. Captions add hundreds more names, but omit
much that is present. They also give hard negatives: a mentioned thing with another colour, and things that no
caption names, in the photos where the detector scores them highest.
"""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from functools import cache

import numpy as np
from numpy.typing import NDArray

from deixis.models.backbone.projection import COLOURS
from deixis.models.backbone.text_encoder import TextEncoder
from deixis.models.boxes import iou
from deixis.models.odds import sigmoid
from deixis.models.pirc.evidence import Evidence
from deixis.models.record import Floats, Ints
from deixis.models.regions import Regions
from deixis.query.graph import Box, Phrase
from deixis.query.parse import read_phrase
from deixis.query.ranking.instance_scores import PhotoPhrases
from deixis.query.ranking.phrase_vectors import PhraseVectors
from deixis.query.ranking.proposals import Proposer
from deixis.query.ranking.ranker import CANDIDATES
from deixis.training.data.corpus import Corpus
from deixis.training.data.labels import Labelled
from deixis.training.data.statements import absent_names

_MATCH = 0.4  # IoU: a search needs the thing and roughly its place, not a tight box
_MOST_PHOTOS, _MOST_NAMES = 4_000, 1_000  # which bound the memory
_COMMON = 8  # photos whose captions must use a name
_ABSENT = 14  # about how many absent names are drawn for a photo
_UNNAMED = 5  # the same, of the things that no caption names

Boxes = Mapping[str, Sequence[Box]]  # by name. A name with no box is in the photo, at an unknown place


@dataclass(frozen=True)
class Instances:
    """B statements that a phrase is in a photo."""

    phrases: PhraseVectors
    proposals: PhotoPhrases
    labels: Floats  # (B, M): which proposals are instances
    true: NDArray[np.bool_]  # (B,): the thing is there, whether or not a proposal holds it
    placed: NDArray[np.bool_]  # (B,): `labels` are known
    weights: Floats  # (B,): the inverse of the chance that each statement was sampled

    def taken(self, rows: Ints) -> PhotoPhrases:
        return PhotoPhrases(*(getattr(self.proposals, field.name)[rows] for field in fields(PhotoPhrases)))


class InstanceSampler:
    def __init__(
        self, corpus: Corpus, proposer: Proposer, text: TextEncoder, random: np.random.Generator
    ) -> None:
        self._corpus, self._proposer, self._text, self._random = corpus, proposer, text, random
        self._mentions = _mentions(corpus.photos)

    def objects(self) -> Instances | None:
        """Return true and false statements about the photos whose objects are all labelled."""
        return self._sample(list(map(_objects, self._corpus.photos)))

    def mentioned(self) -> Instances | None:
        """Return statements labelled by whether a caption makes them. The others may still be true."""
        return self._sample(self._mentions)

    def unnamed(self) -> Instances | None:
        """Return false statements about nonsense words, and about nouns that no caption or label holds."""
        names = absent_names(self._corpus, self._text, self._random)
        return self._sample([None if boxes is None else {} for boxes in self._mentions], names, _UNNAMED)

    def recoloured(self) -> Instances | None:
        """Return false statements that give a mentioned thing another colour, such as its neighbour's."""
        known = {name for boxes in self._mentions for name in boxes or ()}
        false: list[list[str]] = []
        for boxes in self._mentions:
            coloured = [pair for name in boxes or () if (pair := name.partition(" ")[::2])[0] in COLOURS]
            colours = {colour for colour, _ in coloured} | set(self._random.choice(COLOURS, 2).tolist())
            changed = {f"{colour} {noun}" for _, noun in coloured for colour in colours}
            false.append(sorted(changed.intersection(known).difference(boxes or ())))
        names = sorted({name for each in false for name in each})
        drawn = {photo: np.searchsorted(names, each) for photo, each in enumerate(false) if each}
        ones = {photo: (rows, np.ones(len(rows), np.float32)) for photo, rows in drawn.items()}
        return self._propose(self._vectors(names), names, ones, [{}] * len(false))

    def _vectors(self, names: Sequence[str]) -> PhraseVectors:
        return PhraseVectors.of([Phrase(name, (name,)) for name in names], self._text)

    def _sample(
        self, known: Sequence[Boxes | None], names: Sequence[str] = (), absent: int = _ABSENT
    ) -> Instances | None:
        """Return each photo's true names, and absent ones sampled in proportion to the detector's score."""
        names = names or sorted({name for boxes in known for name in boxes or ()})
        labelled = [photo for photo, boxes in enumerate(known) if boxes is not None]
        if not names or not labelled:
            return None
        vectors, drawn = self._vectors(names), {}
        for photo in self._random.permutation(labelled)[:_MOST_PHOTOS].tolist():
            logits = vectors.logits(Regions(self._corpus.records[photo : photo + 1]))[0].max(-1)
            chances = sigmoid(1.2 * logits + 3).clip(0.01)
            chances = (chances * absent / chances.sum()).clip(max=1)
            chances[[name in (known[photo] or ()) for name in names]] = 1
            if len(rows := np.flatnonzero(self._random.random(len(names)) < chances)):
                drawn[photo] = rows, 1 / chances[rows]
        return self._propose(vectors, names, drawn, known)

    def _propose(
        self,
        vectors: PhraseVectors,
        names: Sequence[str],
        drawn: Mapping[int, tuple[Ints, Floats]],
        known: Sequence[Boxes | None],
    ) -> Instances | None:
        parts = []
        for photo, (rows, weights) in drawn.items():
            regions, boxes = Regions(self._corpus.records[photo : photo + 1]), known[photo] or {}
            found = self._proposer.propose(vectors.taken(rows), regions, CANDIDATES)
            truths = [boxes.get(names[row]) for row in rows]  # pyright: ignore[reportArgumentType]
            labels = [_labels(*each) for each in zip(truths, found.boxes[0], found.evidence[0], strict=True)]
            flags = (
                [truth is not None for truth in truths],
                [truth is None or bool(truth) for truth in truths],
            )
            columns = found.regions[0], found.boxes[0], found.evidence[0]
            parts.append((np.full(len(rows), photo), rows, *columns, labels, *flags, weights))
        if not parts:
            return None
        *proposals, labels, true, placed, weights = map(np.concatenate, zip(*parts, strict=True))
        return Instances(vectors, PhotoPhrases(*proposals), labels, true, placed, weights)


def _objects(photo: Labelled) -> Boxes | None:
    boxes = defaultdict(list)
    for name, box in photo.objects or ():
        boxes[name].append(box)
    return None if photo.objects is None else dict(boxes)


def _mentions(photos: Sequence[Labelled]) -> list[Boxes | None]:
    """Return the boxes that captions call by each common name, with its attributes and without."""
    names_of = cache(lambda text: {name := read_phrase(text).names[0], name.rpartition(" ")[2]})
    found: list[dict[str, set[Box]]] = [defaultdict(set) for _ in photos]
    for photo, boxes in zip(photos, found, strict=True):
        for phrase in (phrase for caption in photo.captions for phrase in caption.phrases):
            for name in names_of(phrase.text):
                boxes[name].update(phrase.boxes)
    counts = Counter(name for boxes in found for name in sorted(boxes))
    common = {name for name, count in counts.most_common(_MOST_NAMES) if count >= _COMMON}
    return [{name: sorted(boxes[name]) for name in common & boxes.keys()} or None for boxes in found]


def _labels(things: Sequence[Box] | None, boxes: Floats, evidence: Floats) -> Floats:
    """Return (M,) labels. Each thing marks one proposal, so that duplicates and parts count as wrong."""
    labels = np.zeros(len(boxes), np.float32)
    if not things:
        return labels
    overlaps = iou(np.array(things, np.float32)[:, None], boxes)
    merits = 2 * evidence[:, Evidence.DETECTOR] - evidence[:, Evidence.IS_STUFF] + 3 * overlaps
    merits[overlaps <= _MATCH] = -np.inf
    while np.isfinite(merits).any():
        thing, proposal = np.unravel_index(merits.argmax(), merits.shape)
        labels[proposal] = 1
        merits[thing] = merits[:, proposal] = -np.inf
    return labels
