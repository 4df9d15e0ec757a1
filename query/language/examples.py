"""Queries made from an example photo: one like it, a region like one of its own, or the same arrangement."""

from collections.abc import Sequence

import numpy as np

from deixis.errors import UsageError
from deixis.models.backbone.projection import Projection, nouns
from deixis.models.boxes import area, iou, shared
from deixis.models.record import Floats
from deixis.models.regions import Regions
from deixis.query.graph import Box, Phrase, Query
from deixis.query.language.limits import check_phrases

_MAX_MAIN_OBJECTS = 3  # in an arrangement that the user did not choose
_SMALLEST = 0.01  # of the frame
_SALIENCE_MARGIN = 2.0  # logits by which an object may fall short of the photo's most salient one


def like(photo: Regions, projection: Projection, box: Box | None) -> Query:
    if box is None:
        return Query("photos like this one", example=tuple(photo.scenes[0].tolist()))
    vector = photo.vectors[0, _region_at(photo, box)]
    name, noun = _best_noun(vector, projection)
    # The detector's own way to query by example is with the region's direction; its name steadies that.
    own = vector[:-1] * (np.linalg.norm(noun[:-1]) / np.linalg.norm(vector[:-1]))
    example = (*((own + noun[:-1]) / 2).tolist(), 1.0)
    return Query(f"a {name} like this one", phrases=(Phrase(name, (name,), example=example),))


def arrangement(photo: Regions, projection: Projection, boxes: Sequence[Box] | None) -> Query:
    check_phrases(len(boxes or ()))
    phrases = []
    for region in dict.fromkeys(_region_at(photo, box) for box in boxes) if boxes else _main_objects(photo):
        name, noun = _best_noun(photo.vectors[0, region], projection)
        x0, y0, x1, y1 = photo.boxes[0, region].tolist()
        phrases.append(Phrase(name, (name,), box=(x0, y0, x1, y1), example=tuple(noun.tolist())))
    return Query("the same arrangement of " + ", ".join(p.text for p in phrases), phrases=tuple(phrases))


def _region_at(photo: Regions, box: Box) -> int:
    wanted = np.array(box, np.float32) / np.tile(photo.sizes[0], 2)
    overlaps = iou(photo.boxes[0], wanted)
    if not overlaps.max() > 0:
        width, height = photo.sizes[0]
        raise UsageError(f"nothing was detected at {list(box)}, in a photo of {width} × {height} pixels")
    return int(np.where(overlaps > 0, overlaps + 0.03 * photo.salience[0], -np.inf).argmax())


def _best_noun(vector: Floats, projection: Projection) -> tuple[str, Floats]:
    """Return the noun that suits a region best, and a blend of the vectors of all that suit it."""
    logits = projection.nouns @ vector
    weights = np.exp(3 * (logits - logits.max()))
    return nouns()[logits.argmax()], weights @ projection.nouns / weights.sum()


def _main_objects(photo: Regions) -> list[int]:
    """Return the salient and large regions, none of them a part or a duplicate of another."""
    boxes = photo.boxes[0]
    sizes = area(boxes)
    priority = (
        photo.salience[0] + 0.5 * np.log(sizes.clip(max=0.2)) - 9 * ((sizes < _SMALLEST) | (sizes > 0.9))
    )
    chosen: list[int] = []
    for region in np.argsort(-priority).tolist():
        inside = shared(boxes[chosen], boxes[region]) / np.minimum(sizes[chosen], sizes[region])
        if priority[region] >= priority.max() - _SALIENCE_MARGIN and (inside < 0.8).all():
            chosen.append(region)
    return chosen[:_MAX_MAIN_OBJECTS]
