"""Tells whether a frame is part of a fade or a dissolve, from the frames around it."""

from collections.abc import Sequence

import numpy as np

from deixis.indexer.video.comparison import Thumbnail, compare

# A blend is a weighted mean of an earlier and a later picture.
_LEAST_WEIGHT = 0.06  # of each of the two
_MOST_RESIDUAL = 0.25  # what it has of neither, relative to the difference between them
_LEAST_LEVELS = 6  # the root-mean-square difference between them
_DISSOLVE_SHARE = 0.2  # of the view, which a dissolve changes between them
_FADE_CONTRAST = 0.8  # the most that the fainter has of the other's contrast, in a fade

_DIP_CONTRAST = 0.4  # the most that the bottom of a fade has of the contrast on either side


def is_in_transition(middle: Thumbnail, before: Sequence[Thumbnail], after: Sequence[Thumbnail]) -> bool:
    """Return whether a thumbnail is in a fade or a dissolve. Both lists of neighbours start nearest."""
    # Between a fade out and a fade in, a frame is no blend of its neighbours, but it is fainter than both.
    sides = [max(map(_contrast, side)) for side in (before, after) if side]
    if _contrast(middle) < _DIP_CONTRAST * min(sides, default=0):
        return True
    return any(_is_blend(middle, first, last) for first, last in zip(before, after, strict=False))


def _is_blend(middle: Thumbnail, first: Thumbnail, last: Thumbnail) -> bool:
    whole, part = _coarse(last - first), _coarse(middle - first)
    distance = float(np.square(whole).mean())
    if distance < _LEAST_LEVELS**2:
        return False
    weight = float((whole * part).mean()) / distance
    residual = float(np.square(part - weight * whole).mean()) / distance
    if min(weight, 1 - weight) < _LEAST_WEIGHT or residual > _MOST_RESIDUAL**2:
        return False
    # The middle of a slow pan is a blend of its ends too, but those show the same thing.
    fainter, stronger = sorted(map(_contrast, (first, last)))
    is_fade = fainter < _FADE_CONTRAST * stronger
    return is_fade or compare(first, last, negligible=_DISSOLVE_SHARE).changed > _DISSOLVE_SHARE


def _contrast(thumbnail: Thumbnail) -> float:
    return float(thumbnail.std((1, 2)).mean())


def _coarse(thumbnail: Thumbnail) -> Thumbnail:
    """Return the means of blocks of 4 x 4 pixels, which a pan during a dissolve hardly alters."""
    rows = thumbnail.reshape(3, -1, 4, thumbnail.shape[2]).sum(2)
    return (rows[..., 0::4] + rows[..., 1::4] + rows[..., 2::4] + rows[..., 3::4]) / 16
