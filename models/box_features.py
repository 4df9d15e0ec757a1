"""Turns boxes into the networks' input features, and the networks' outputs back into boxes."""

import torch
from torch import Tensor

from deixis.models.boxes import area, centre, shared, size


def corners(boxes_cxcywh: Tensor) -> Tensor:
    middle, half = boxes_cxcywh[..., :2], boxes_cxcywh[..., 2:] / 2
    return torch.cat([middle - half, middle + half], -1)


def overlaps(a: Tensor, b: Tensor) -> Tensor:
    """Return (..., 3): the IoU, the share of `a` that lies in `b`, and the share of `b` that lies in `a`."""
    both, first, second = shared(a, b), area(a), area(b)
    return torch.stack([both / (first + second - both), both / first, both / second], -1)


LOCATION = 7


def location(boxes: Tensor) -> Tensor:
    """Return (..., LOCATION): PIRC's corners and area (section 3.3), and the logarithms of the sides."""
    return torch.cat([2 * boxes - 1, 2 * area(boxes)[..., None], size(boxes).log() / 2 + 0.7], -1)


def deltas(source: Tensor, target: Tensor) -> Tensor:
    """Return the regression parameters that take `source` to `target`, as in Faster R-CNN."""
    shift = (centre(target) - centre(source)) / size(source)
    return torch.cat([shift, (size(target) / size(source)).log()], -1)


def moved(source: Tensor, by: Tensor) -> Tensor:
    """Return `source` with regression parameters from `deltas` applied, clipped to the frame."""
    sides = size(source)
    box = torch.cat([centre(source) + by[..., :2] * sides, sides * by[..., 2:].clamp(max=4).exp()], -1)
    return corners(box).clamp(0, 1)
