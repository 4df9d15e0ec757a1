"""Box arithmetic for arrays and tensors alike. Boxes are (..., 4): x0, y0, x1, y1. They broadcast."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

_TINY = 1e-3  # the least side of a box, as a fraction of the frame


def centre[Boxes: Any](boxes: Boxes) -> Boxes:
    return (boxes[..., :2] + boxes[..., 2:]) / 2


def size[Boxes: Any](boxes: Boxes) -> Boxes:
    return (boxes[..., 2:] - boxes[..., :2]).clip(min=_TINY)


def area[Boxes: Any](boxes: Boxes) -> Boxes:
    # Not from `size`, since NumPy is slow along an axis of two.
    width, height = boxes[..., 2] - boxes[..., 0], boxes[..., 3] - boxes[..., 1]
    return width.clip(min=_TINY) * height.clip(min=_TINY)


def shared[Boxes: Any](a: Boxes, b: Boxes) -> Boxes:
    """Return the area of the boxes' intersection."""
    width = a[..., 2].clip(max=b[..., 2]) - a[..., 0].clip(min=b[..., 0])
    height = a[..., 3].clip(max=b[..., 3]) - a[..., 1].clip(min=b[..., 1])
    return width.clip(min=0) * height.clip(min=0)


def iou[Boxes: Any](a: Boxes, b: Boxes) -> Boxes:
    both = shared(a, b)
    return both / (area(a) + area(b) - both)


def mirror(boxes: NDArray[np.floating]) -> NDArray[np.floating]:
    """Return boxes in fractions of the frame as they lie in the photo's mirror image."""
    return np.stack([1 - boxes[..., 2], boxes[..., 1], 1 - boxes[..., 0], boxes[..., 3]], -1)


def offset[Boxes: Any](a: Boxes, b: Boxes) -> Boxes:
    """Return the (..., 2) step from the centre of `b` to that of `a`, in units of their mean size."""
    return 2 * (centre(a) - centre(b)) / (size(a) + size(b))
