"""Packs the towers' outputs into records. `regions` and `pooling.fragments` read them back."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from deixis.models.record import CELL_PART, RECORD, Floats, Records

MIDDLE_LEVEL = np.float32(7.5)  # of the 16 that four bits hold
CATEGORY_STEP = np.float32(0.75)  # in log-odds
BOX_UNITS = np.float32(65535)
RIVAL_UNITS = np.float32(1000)
DETAIL_UNITS = np.float32(4)

_STEP = 0.335  # in standard deviations: the best for 16 even levels on a normal variable (Max 1960)


def pack(sizes: ArrayLike, boxes: Floats, vectors: Floats, salience: Floats, scenes: Floats) -> Records:
    """Return records for arrays shaped as `Regions` gives them. Categories and cells are left at zero."""
    records = np.zeros(len(boxes), RECORD)
    records["size"] = sizes
    records["boxes"] = np.rint(boxes.clip(0, 1) * BOX_UNITS)
    records["steps"] = _steps(vectors[..., :-1])
    records["codes"] = _nibbles(vectors / records["steps"][..., None])
    records["biases"] = vectors[..., -1]
    records["salience"] = salience
    records["scene"] = np.rint(scenes * (127 / np.abs(scenes).max(-1, keepdims=True)))
    return records


def pack_cells(cells: Floats, rivals: Floats, detail: Floats) -> NDArray[np.void]:
    """Return a `CELL_PART` for each photo, from the last three outputs of `SceneTower`."""
    parts = np.zeros(len(cells), CELL_PART)
    parts["cell_steps"] = _steps(cells)
    parts["cell_codes"] = _nibbles(cells / parts["cell_steps"][..., None])
    parts["cell_rivals"] = np.rint(rivals * RIVAL_UNITS).clip(0, 255)
    parts["cell_detail"] = np.rint(detail * DETAIL_UNITS).clip(0, 255)
    return parts


def set_cells(records: Records, parts: NDArray[np.void]) -> None:
    """Copy each photo's `CELL_PART` into its record."""
    records[list(CELL_PART.fields or ())] = parts  # pyright: ignore[reportCallIssue, reportArgumentType]


def pack_categories(logits: Floats) -> NDArray[np.uint8]:
    return _nibbles(logits / CATEGORY_STEP)


def unpack_levels(codes: NDArray[np.uint8], steps: NDArray[np.float16]) -> Floats:
    """Return the (..., D) vectors that (..., D / 2) codes and their (...) steps stand for."""
    vectors = np.concatenate([codes & 15, codes >> 4], axis=-1, dtype=np.float32)
    vectors -= MIDDLE_LEVEL
    vectors *= steps.astype(np.float32)[..., None]
    return vectors


def packed_products(codes: NDArray[np.uint8], steps: NDArray[np.float16], queries: Floats) -> Floats:
    """Return the (N, Q, R) inner products of (N, R, D / 2) codes with (Q, D) queries, without unpacking."""
    low, high = np.split(queries.T.copy(), 2)
    # A byte is low + 16 * high, so only the high half needs extracting.
    high = high - 16 * low
    sums = np.empty((*codes.shape[:2], len(queries)), np.float32)
    photos = 8  # whose codes, widened to floats, stay in a core's cache
    for start in range(0, len(codes), photos):
        chunk = codes[start : start + photos].reshape(-1, codes.shape[-1])
        out = sums[start : start + photos].reshape(len(chunk), -1)
        np.matmul(chunk.astype(np.float32), low, out=out)
        out += (chunk >> 4).astype(np.float32) @ high
    products = np.ascontiguousarray(sums.transpose(0, 2, 1))
    products -= MIDDLE_LEVEL * queries.sum(-1)[:, None]
    products *= steps.astype(np.float32)[:, None]
    return products


def _steps(vectors: Floats) -> Floats:
    return (np.sqrt(np.square(vectors).mean(-1)) * _STEP).clip(1e-4)


def _nibbles(values: Floats) -> NDArray[np.uint8]:
    """Return values rounded to four bits, with the last axis's first half in the bytes' low bits."""
    low, high = np.split(np.rint(values + MIDDLE_LEVEL).clip(0, 15).astype(np.uint8), 2, axis=-1)
    return (low | high << 4).astype(np.uint8)
