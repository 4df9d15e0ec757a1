"""What the verifier learns from: a name's candidates in a photo, and which of them are instances."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache

import numpy as np

from deixis.models.boxes import iou
from deixis.models.odds import sigmoid
from deixis.models.record import Floats, Ints, Records
from deixis.models.regions import Regions
from deixis.query.graph import Box, Phrase, Query
from deixis.query.parse import read_phrase
from deixis.query.ranking.assignment import Candidates
from deixis.query.ranking.candidates import detected, rule_features, verifier_inputs
from deixis.query.ranking.ranker import CANDIDATES, Ranker
from deixis.training.data.labels import Labelled

_MATCH = 0.4  # IoU: a search needs the thing and roughly its place, not a tight box
_MOST_PHOTOS, _MOST_NAMES = 4_000, 600  # which bound the memory
_COMMON = 10  # photos whose captions must use a name
_ABSENT = 16  # about how many absent names are drawn for a photo

Boxes = Mapping[str, Sequence[Box]]  # by name


@dataclass(frozen=True)
class Instances:
    """B pairs of a photo and a name, with K candidates each."""

    photos: Ints  # (B,)
    names: Ints  # (B,)
    weights: Floats  # (B,): plainly absent things are drawn seldom, and stand for many
    labels: Floats  # (B, K)
    themes: Floats  # (B, 4)
    rule: Floats  # (B, K, F): `rule_features`
    inputs: dict[str, np.ndarray]  # the verifier's, in half precision


def objects_of(photo: Labelled) -> Boxes | None:
    boxes = defaultdict(list)
    for name, box in photo.objects or ():
        boxes[name].append(box)
    return None if photo.objects is None else boxes


def mentions_of(photos: Sequence[Labelled]) -> list[Boxes | None]:
    """The boxes that captions call by each common name, with its attributes and without."""
    names_of = cache(lambda text: {name := read_phrase(text).names[0], name.rpartition(" ")[2]})
    found: list[dict[str, set[Box]]] = [defaultdict(set) for _ in photos]
    for photo, boxes in zip(photos, found, strict=True):
        for phrase in (phrase for caption in photo.captions for phrase in caption.phrases if phrase.boxes):
            for name in names_of(phrase.text):
                boxes[name].update(phrase.boxes)
    counts = Counter(name for boxes in found for name in sorted(boxes))
    common = {name for name, count in counts.most_common(_MOST_NAMES) if count >= _COMMON}
    return [{name: sorted(boxes[name]) for name in common & boxes.keys()} or None for boxes in found]


def instances(
    known: Sequence[Boxes | None], records: Records, ranker: Ranker, random: np.random.Generator
) -> Instances | None:
    """`known` has each photo's boxes, or None if it has no such labels."""
    names = sorted({name for boxes in known for name in boxes or ()})
    if not names:
        return None
    everything = ranker.encode(Query("", phrases=tuple(Phrase(name, (name,)) for name in names)))
    labelled = [photo for photo, boxes in enumerate(known) if boxes is not None]
    rows, inputs = [], []
    for photo in random.permutation(labelled)[:_MOST_PHOTOS].tolist():
        regions, boxes = Regions(records[photo : photo + 1]), known[photo] or {}
        chances = sigmoid(1.2 * everything.logits(regions)[0].max(-1) + 3).clip(0.01)
        chances = np.where(
            [name in boxes for name in names], 1, (chances * _ABSENT / chances.sum()).clip(max=1)
        )
        if not len(drawn := np.flatnonzero(random.random(len(names)) < chances)):
            continue
        query = Query("", phrases=tuple(everything.query.phrases[name] for name in drawn))
        vectors, themes = everything.vectors[drawn], everything.themes[drawn]
        encoded = replace(
            everything, query=query, vectors=vectors, owners=np.arange(len(drawn)), themes=themes
        )
        found = detected(encoded, regions, CANDIDATES)
        assert found is not None
        themes = ranker.unaries.themes(encoded, regions.scenes @ ranker.probes(encoded).T)
        labels = np.array([_labels(boxes.get(names[name], ()), found, row) for row, name in enumerate(drawn)])
        weights = (1 / chances[drawn]).astype(np.float32)
        rows.append(
            (np.full(len(drawn), photo), drawn, weights, labels, themes[0], rule_features(found, themes)[0])
        )
        given = verifier_inputs(encoded, regions, found, themes)
        inputs.append({name: values.astype(np.float16) for name, values in given.items()})
    photos, drawn, weights, labels, themes, rule = map(np.concatenate, zip(*rows, strict=True))
    joined = {name: np.concatenate([each[name] for each in inputs]) for name in inputs[0]}
    return Instances(photos, drawn, weights, labels, themes, rule, joined)


def _labels(boxes: Sequence[Box], found: Candidates, phrase: int) -> Floats:
    """(K,): each labelled thing marks one candidate, so that doubles and parts count as wrong."""
    labels = np.zeros(found.logits.shape[-1], np.float32)
    overlaps = iou(np.array(boxes, np.float32).reshape(-1, 1, 4), found.boxes[0, phrase])
    merits = np.where(overlaps > _MATCH, found.logits[0, phrase] + 3 * overlaps, -np.inf)
    while np.isfinite(merits).any():
        thing, candidate = np.unravel_index(merits.argmax(), merits.shape)
        labels[candidate] = 1
        merits[thing] = merits[:, candidate] = -np.inf
    return labels
