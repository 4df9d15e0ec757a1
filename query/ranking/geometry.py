"""Scores boxes against a query's relations and places. Boxes are in fractions of the frame."""

from collections.abc import Callable, Mapping

import numpy as np

from deixis.models.boxes import area, centre, offset, size
from deixis.models.odds import log_sigmoid
from deixis.models.pooling.templates import Templates
from deixis.models.record import Floats
from deixis.query.graph import Extreme, Phrase, Relation

_FLOOR = -9.0  # no arrangement is impossible, since boxes can be wrong


def _nearness(boxes: Floats) -> Floats:
    """Return a measure of closeness to the camera, which grows as a box is larger and lower in the frame."""
    return 0.25 * np.log(area(boxes)) + boxes[..., 3]


# Each grows with the quality that it measures, and a tenth is a clear difference.
_MEASURES: dict[tuple[Extreme, Extreme], Callable[[Floats], Floats]] = {
    ("largest", "smallest"): lambda boxes: np.log(area(boxes)) / 2,
    ("tallest", "shortest"): lambda boxes: np.log(size(boxes)[..., 1]),
    ("widest", "narrowest"): lambda boxes: np.log(size(boxes)[..., 0]),
    ("rightmost", "leftmost"): lambda boxes: 3 * centre(boxes)[..., 0],
    ("lowest", "highest"): lambda boxes: 3 * centre(boxes)[..., 1],
    ("nearest", "farthest"): _nearness,
}
_COMPARATIVES: dict[str, Extreme] = {
    "taller than": "tallest",
    "shorter than": "shortest",
    "larger than": "largest",
    "smaller than": "smallest",
}


def measure(extreme: Extreme, boxes: Floats) -> Floats:
    """Return a value for each box that is highest for the one that the superlative means."""
    pair = next(pair for pair in _MEASURES if extreme in pair)
    return _MEASURES[pair](boxes) * (1 if extreme == pair[0] else -1)


def relation_fit(relation: Relation, boxes: Mapping[int, Floats], templates: Templates) -> Floats:
    """Return the log-probability that the relation holds. `boxes` are keyed by phrase, and broadcast."""
    subjects, objects = boxes[relation.subject], boxes[relation.object]
    if relation.second_object is not None:
        logits = _between(subjects, objects, boxes[relation.second_object])
    elif extreme := _COMPARATIVES.get(relation.relation):
        logits = 25 * (measure(extreme, subjects) - measure(extreme, objects)) - 1
    elif relation.relation == "far from":
        logits = 3 * (np.abs(offset(subjects, objects)).max(-1) - 2)
    else:
        logits = templates.logits(relation.relation, subjects, objects)
    return np.maximum(log_sigmoid(-logits if relation.negated else logits), _FLOOR)


def place_fit(phrase: Phrase, boxes: Floats) -> Floats:
    """Return the log-probability that each box is at the phrase's named or sketched place in the frame."""
    fit = np.zeros(boxes.shape[:-1], np.float32)
    for word in (phrase.position or "").split():
        fit += log_sigmoid(_position(word, boxes))
    if phrase.box:
        fit += _sketched(np.array(phrase.box, np.float32), boxes)
    return np.maximum(fit, _FLOOR)


def _position(word: str, boxes: Floats) -> Floats:
    x, y = np.moveaxis(centre(boxes) - 0.5, -1, 0)
    if word in ("foreground", "background"):
        return 8 * (_nearness(boxes) - 0.05) * (1 if word == "foreground" else -1)
    if word == "centre":
        return 30 * (0.17 - np.maximum(np.abs(x), 0.7 * np.abs(y)))
    return 40 * ({"left": -x, "right": x, "top": -y, "bottom": y}[word] - 0.07)


def _sketched(wanted: Floats, boxes: Floats) -> Floats:
    """Return the log-probability that each box is the sketched one.

    Small errors of drawing cost nothing. The penalty for larger ones is heavy-tailed, so that a near miss
    still ranks.
    """
    shifted = (np.abs(centre(boxes) - centre(wanted)) - 0.06).clip(0) / 0.08
    resized = (np.abs(np.log((size(boxes) + 0.03) / (size(wanted) + 0.03))) - 0.15).clip(0) / 0.4
    return -1.5 * np.log1p(np.square(shifted).sum(-1) + np.square(resized).sum(-1))


def _between(subjects: Floats, first: Floats, second: Floats) -> Floats:
    """Return the log-odds that each subject lies between two boxes, near the line that joins them."""
    line, reach = centre(second) - centre(first), centre(subjects) - centre(first)
    length = np.square(line).sum(-1) + 1e-4
    along = (reach * line).sum(-1) / length
    aside = np.abs(reach[..., 0] * line[..., 1] - reach[..., 1] * line[..., 0]) / length
    return np.minimum(20 * (0.42 - np.abs(along - 0.5)), 10 * (0.55 - aside))
