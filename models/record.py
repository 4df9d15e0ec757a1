"""What is stored for one photo, as NumPy structured types that LMDB holds byte for byte."""

import numpy as np
from numpy.typing import NDArray

REGIONS = 88
REGION_DIMS = 128  # 127 at four bits each, and a bias
SCENE_DIMS = 768
CATEGORIES = 12
GRID = 7  # cells across the photo, and down it
CELL_DIMS = 156

# LMDB gives a large value whole pages, less a 16-byte header. This part fills two pages, and CELL_PART
# fills one. Regions are in order of falling salience.
REGION_PART = np.dtype(
    [
        ("size", "<u4", 2),  # width and height of the upright photo, in pixels
        ("boxes", "<u2", (REGIONS, 4)),  # x0, y0, x1, y1 in 65,535ths of the frame
        ("codes", "u1", (REGIONS, REGION_DIMS // 2)),
        ("steps", "<f2", REGIONS),  # what one level of a region's codes is worth
        ("biases", "<f2", REGIONS),  # its logit for the average noun
        ("salience", "<f2", REGIONS),  # its logit for the noun that suits it best
        ("categories", "u1", (REGIONS, CATEGORIES // 2)),  # PIN's first stage, at four bits each
        ("scene", "i1", SCENE_DIMS),
    ]
)

# Cells run row by row. Each is stored as its difference from the whole-photo vector, so a part that is all
# zeros says that every cell is like the whole photo. That stands for cells that are yet to be computed.
CELL_PART = np.dtype(
    [
        ("cell_codes", "u1", (GRID * GRID, CELL_DIMS // 2)),
        ("cell_steps", "<f2", GRID * GRID),  # what one level of a cell's codes is worth
        ("cell_rivals", "u1", GRID * GRID),  # its cosine with the noun that suits it best, in thousandths
        ("cell_detail", "u1", GRID * GRID),  # the mean step between neighbouring pixels, in quarter levels
    ]
)

RECORD = np.dtype(REGION_PART.descr + CELL_PART.descr)

type Records = NDArray[np.void]
type Floats = NDArray[np.floating]  # float32, which NumPy's own types lose track of
type Ints = NDArray[np.intp]
