"""Checks that each way of running the towers gives the same features, even when memory runs out."""

from collections.abc import Callable, Sequence

import numpy as np
import torch

from deixis.models.backbone.extractor import Pixels, Size
from deixis.models.backbone.gpu_towers import TorchTowers
from deixis.models.record import Floats
from deixis.workers.node_check.settings import Result
from deixis.workers.node_check.synthetic_photos import draw

Towers = Callable[[Sequence[Pixels], Sequence[Size]], list[Floats]]

# The most `feature_error` that passes. Another photo's features have an error of over 1.
HALF_PRECISION_LIMIT = 0.05
INT8_LIMIT = 0.3

_SIZES = [(640, 480), (1000, 1500), (640, 480), (300, 200)]


def outputs(towers: Towers, count: int = len(_SIZES)) -> list[Floats]:
    """Return the towers' outputs for `count` pictures of several shapes, which are the same at every call."""
    sizes = [_SIZES[seed % len(_SIZES)] for seed in range(count)]
    return towers([np.asarray(draw(seed, size)) for seed, size in enumerate(sizes)], sizes)


def check_features(check: str, found: list[Floats], reference: list[Floats], limit: float) -> Result:
    error = feature_error(found, reference)
    detail = f"they differ from the CPU's float32 features by {error:.2%}, and {limit:.0%} is allowed"
    return Result(check, "passed" if error <= limit else "failed", detail, {"error": error})


def check_recovery(check: str, towers: TorchTowers) -> Result:
    """Run a full batch, and again with PyTorch held to a quarter of the working memory that it took."""
    count = towers.batch
    torch.cuda.empty_cache()
    torch.cuda.reset_peak_memory_stats()
    reference, before = outputs(towers, count), towers.batch
    torch.cuda.empty_cache()
    resting, peak = torch.cuda.memory_reserved(), torch.cuda.max_memory_reserved()
    torch.cuda.set_per_process_memory_fraction(
        (resting + (peak - resting) / 4) / torch.cuda.mem_get_info()[1]
    )
    try:
        error = feature_error(outputs(towers, count), reference)
    finally:
        torch.cuda.set_per_process_memory_fraction(1.0)
    return Result(
        check,
        "passed" if towers.batch < before and error <= HALF_PRECISION_LIMIT else "failed",
        f"short of memory, the batch went from {before} to {towers.batch}, and features moved by {error:.2%}",
        {"batch_before": before, "batch_after": towers.batch, "error": error},
    )


def feature_error(found: list[Floats], reference: list[Floats]) -> float:
    """Return the largest error of any output in any photo, as a share of that output's standard deviation.

    Seeded models give all photos much the same vectors, so a cosine would pass almost anything. Rounding may
    reorder regions or swap a few for others, so each is compared with its nearest, and the median counts.
    """
    if not all(np.isfinite(output).all() for output in found):
        return float("inf")
    vectors, reference_vectors = found[1], reference[1]
    nearest = np.square(vectors[:, :, None] - reference_vectors[:, None]).sum(-1).argmin(-1)
    photos, errors = np.arange(len(nearest))[:, None], []
    for number, (ours, theirs) in enumerate(zip(found, reference, strict=True)):
        if number < 3:  # the regions' boxes, vectors and salience
            squares = np.square(ours - theirs[photos, nearest]).reshape(*nearest.shape, -1).mean(-1)
            errors.append(np.median(squares, axis=1).max() / theirs.var((0, 1)).mean())
        else:
            squares = np.square(ours - theirs).reshape(len(ours), -1)
            errors.append(squares.mean(1).max() / theirs.var(0).mean())
    return float(np.sqrt(max(errors)))
