"""What a brief asks of the whole frame, as log-probabilities: its shape, empty space, and a close-up."""

import numpy as np

from deixis.models.boxes import area, shared
from deixis.models.fusion import Terms
from deixis.models.odds import log_sigmoid, sigmoid
from deixis.models.pooling.fragments import SpatialFragments, pooling_weights
from deixis.models.record import Floats
from deixis.models.regions import Regions
from deixis.query.graph import Box, Query, Shape

_THIRD = 0.36
_SIDES: dict[str, Box] = {
    "left": (0, 0, _THIRD, 1),
    "right": (1 - _THIRD, 0, 1, 1),
    "top": (0, 0, 1, _THIRD),
    "bottom": (0, 1 - _THIRD, 1, 1),
    "centre": (0.25, 0.25, 0.75, 0.75),
    "top left": (0, 0, 0.5, 0.5),
    "top right": (0.5, 0, 1, 0.5),
    "bottom left": (0, 0.5, 0.5, 1),
    "bottom right": (0.5, 0.5, 1, 1),
}
_SIDES |= {"foreground": _SIDES["bottom"], "background": _SIDES["top"]}
_PLAIN_DETAIL = 4.5  # grey levels between neighbouring pixels: sky and walls have less, and foliage more
_THINGS = 8  # of a photo's most salient regions, which may stand in the empty space
_FLOOR = -9.0


def layout_terms(query: Query, photos: Regions) -> Terms:
    """Return the terms that the query asks for. A photo's two most salient things stand for its subject."""
    terms = {}
    if query.shape:
        terms["shape"] = _shape(query.shape, photos)
    if query.empty:
        spaces = np.array(
            [_SIDES[query.empty]] if query.empty in _SIDES else [*_SIDES.values()][:4], np.float32
        )
        terms["empty_space"] = _emptiness(spaces, photos).max(-1)
    if query.close_up:
        terms["close_up"] = _closeness(photos.boxes[:, :2])
    return {name: _log_chance(logits) for name, logits in terms.items()}


def subject_terms(query: Query, boxes: dict[int, Floats]) -> Terms:
    """Return the terms that replace those of `layout_terms`, given the (N, 4) boxes of the phrases."""
    if not (query.close_up and boxes):
        return {}
    return {"close_up": _log_chance(_closeness(np.stack(list(boxes.values()), 1)))}


def _closeness(subjects: Floats) -> Floats:
    return 2.5 * np.log(area(subjects).max(-1) / 0.2)


def _log_chance(logits: Floats) -> Floats:
    return np.maximum(log_sigmoid(logits), _FLOOR)


def _shape(shape: Shape, photos: Regions) -> Floats:
    width, height = np.log(photos.sizes.clip(1).astype(np.float32)).T
    wide = width - height
    return (
        150
        * {
            "vertical": -wide - 0.04,
            "horizontal": wide - 0.04,
            "square": 0.09 - abs(wide),
            "panorama": wide - 0.65,
        }[shape]
    )


def _emptiness(spaces: Floats, photos: Regions) -> Floats:
    """Return the (N, S) log-odds that each space has little detail, and that no clear thing stands in it."""
    fragments = SpatialFragments(photos.records)
    plain_cells = sigmoid(3 * np.log(_PLAIN_DETAIL / (fragments.detail + 0.1)))
    plain = np.vecdot(plain_cells[:, None], pooling_weights(spaces))
    plain[~fragments.computed] = 0.75  # with no cells, only the regions tell
    boxes = photos.boxes[:, None, :_THINGS]
    things = sigmoid(2 * photos.salience[:, None, :_THINGS] + 3) * (area(boxes) < 0.4)  # larger is background
    taken = (things * shared(boxes, spaces[:, None]) / area(spaces)[:, None]).max(-1)
    return 10 * (plain - taken - 0.5)
