"""Queries made from an example photo: one like it, a region like one of its own, or the same arrangement."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from deixis.errors import UsageError
from deixis.models.backbone.text_encoder import TextEncoder
from deixis.models.boxes import area, iou, shared
from deixis.models.record import Floats
from deixis.models.regions import Regions
from deixis.query.graph import Box, Phrase, Query
from deixis.query.language.limits import check_phrases
from deixis.query.language.sketch import sketch
from deixis.query.teaching.naming import Names, name_regions

_MAX_MAIN_THINGS = 3  # in an arrangement that the user did not choose
_SMALLEST = 0.01  # of the frame
_SURE = 0.5  # the log-odds from which a region's name is used as it stands
_SAME_THING = 0.5  # the IoU from which two boxes are taken for one thing
_PART = 0.8  # the share of its area from which a box that lies in one of its name is taken for a part of it
_MINOR = 0.15  # of the area of another of its name, below which a thing is only background


def like(photo: Regions, text: TextEncoder, box: Box | None) -> Query:
    if box is None:
        return Query("photos like this one", example=tuple(photo.scenes[0].tolist()))
    region = _region_at(photo, box)
    vector, name = photo.vectors[0, region], str(name_regions(photo.records, text).names[0, region])
    noun = _blend_of_nouns(vector, text)
    # The detector's own way to query by example is with the region's direction; its name steadies that.
    own = vector[:-1] * (np.linalg.norm(noun[:-1]) / np.linalg.norm(vector[:-1]))
    example = (*((own + noun[:-1]) / 2).tolist(), 1.0)
    return Query(f"a {name} like this one", phrases=(Phrase(name, (name,), example=example),))


def arrangement(
    photo: Regions, text: TextEncoder, boxes: Sequence[Box] | None, keep: Sequence[tuple[str, Box]] = ()
) -> Query:
    """Return the query for a layout of the labelled things in `keep`, and of the things at `boxes`.

    Without `boxes`, the photo's other main things take their place. All boxes are in pixels.
    """
    check_phrases(len(boxes or ()) + len(keep))
    kept = [_labelled(photo, label, box) for label, box in keep]
    [names], [log_odds] = name_regions(photo.records, text)
    taken = np.array([phrase.box for phrase in kept], np.float32).reshape(-1, 4)
    chosen = (
        (_region_at(photo, box) for box in boxes) if boxes else _main_things(photo, names, log_odds, taken)
    )
    phrases = list(kept)
    for region in dict.fromkeys(chosen):
        name, (x0, y0, x1, y1) = str(names[region]), photo.boxes[0, region].tolist()
        phrase = Phrase(name, (name,), box=(x0, y0, x1, y1))
        if log_odds[region] < _SURE:  # no name fits well, so it is searched for by its look
            look = tuple(_blend_of_nouns(photo.vectors[0, region], text).tolist())
            phrase = replace(
                phrase, text=name if log_odds[region] > 0 else "something like this", example=look
            )
        phrases.append(phrase)
    return Query("the same arrangement of " + ", ".join(p.text for p in phrases), phrases=tuple(phrases))


def _labelled(photo: Regions, label: str, box: Box) -> Phrase:
    """Return the phrase for one instance of a label, such as one of "two dogs"."""
    x0, y0, x1, y1 = _in_fractions(photo, box).clip(0, 1).tolist()
    if not (x0 < x1 and y0 < y1):
        raise UsageError(f"the box {list(box)} of {label!r} holds no part of {_described(photo)}")
    [phrase] = sketch([(label, (x0, y0, x1, y1))]).phrases
    return replace(phrase, text=" or ".join(phrase.names), plural=False) if phrase.plural else phrase


def _in_fractions(photo: Regions, box: Box) -> Floats:
    return np.array(box, np.float32) / np.tile(photo.sizes[0], 2)


def _described(photo: Regions) -> str:
    width, height = photo.sizes[0]
    return f"a photo of {width} × {height} pixels"


def _region_at(photo: Regions, box: Box) -> int:
    overlaps = iou(photo.boxes[0], _in_fractions(photo, box))
    if not overlaps.max() > 0:
        raise UsageError(f"nothing was detected at {list(box)}, in {_described(photo)}")
    return int(np.where(overlaps > 0, overlaps + 0.03 * photo.salience[0], -np.inf).argmax())


def _blend_of_nouns(vector: Floats, text: TextEncoder) -> Floats:
    """Return the mean of the detector's vectors for the common nouns that suit a region."""
    logits = text.projection.nouns @ vector
    weights = np.exp(3 * (logits - logits.max()))
    return weights @ text.projection.nouns / weights.sum()


def _main_things(photo: Regions, names: Names, log_odds: Floats, taken: Floats) -> list[int]:
    """Return the large regions with a sure name that repeat neither each other nor the `taken` boxes.

    If nothing is taken there is always one, however small or unsure.
    """
    boxes = photo.boxes[0]
    sizes = area(boxes)
    priority = log_odds + 0.5 * np.log(sizes.clip(1e-6, 0.2)) - (sizes < _SMALLEST)
    chosen: list[int] = []
    for region in np.argsort(-priority).tolist():
        others, box, size = np.vstack([taken, boxes[chosen]]), boxes[region], sizes[region]
        if len(others) >= _MAX_MAIN_THINGS:
            break
        alike = [other for other in chosen if names[other] == names[region]]
        is_part = (shared(boxes[alike], box) > _PART * np.minimum(sizes[alike], size)).any()
        is_repeat = is_part or (iou(others, box) > _SAME_THING).any()
        is_minor = size < max(_SMALLEST, _MINOR * sizes[alike].max(initial=0))
        if not len(others) or (log_odds[region] >= _SURE and not is_repeat and not is_minor):
            chosen.append(region)
    return chosen
