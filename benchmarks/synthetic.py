"""Any number of synthetic photos, made of real regions.

Each is a collage: one side of a real photo and the other side of a photo like it, so that things are as
common, and go together as often, as in the real ones. Both parts are mirrored, zoomed and moved at random,
and every region takes a quarter of its vector from a similar region, so that nothing repeats. The cells
move with the regions.
"""

import faiss
import numpy as np

from deixis.models.record import CELL_PART, GRID, RECORD, REGION_DIMS, REGIONS, Floats, Ints, Records
from deixis.models.regions import Regions, pick

_ALIKE = 16  # neighbours to draw from, for a photo and for a region
_BORROWED = 0.25
_CENTRES = (np.indices((GRID, GRID))[::-1].reshape(2, -1).T + 0.5) / GRID  # x and y of each cell
_BIAS_WEIGHT = 16  # a phrase weighs the bias about this many times more than another dimension


class Collages:
    def __init__(self, real: Records) -> None:
        regions = Regions(real)
        self._sizes, self._boxes, self._scenes = regions.sizes, regions.boxes, regions.scenes
        self._columns = {
            name: real[name].reshape(-1, *real[name].shape[2:])
            for name in ("codes", "steps", "biases", "salience", "categories")
        }
        self._cells = {name: real[name].reshape(-1, *real[name].shape[2:]) for name in CELL_PART.names}
        vectors = regions.vectors.reshape(-1, REGION_DIMS)
        vectors[:, -1] *= _BIAS_WEIGHT
        self._like_photo, self._like_region = _neighbours(self._scenes), _neighbours(vectors)

    def make(self, count: int, seed: int) -> Records:
        random = np.random.default_rng(seed)
        first = random.integers(len(self._scenes), size=count)
        second = self._like_photo[first, random.integers(_ALIKE, size=count)]
        share = random.uniform(0.5, 1, (count, 1)).astype(np.float32)  # of the first photo
        sources, boxes, cells = self._collage(first, second, share, random)
        mates = self._like_region[sources, random.integers(_ALIKE, size=sources.shape)]

        def blend(name: str) -> Floats:
            column = self._columns[name]
            own, other = column[sources].astype(np.float32), column[mates].astype(np.float32)
            return own + _BORROWED * (other - own)

        order = np.argsort(-blend("salience"), axis=1)
        sources, mates = pick(sources, order), pick(mates, order)
        records = np.zeros(count, RECORD)
        records["size"] = self._sizes[first]
        records["boxes"] = np.rint(pick(boxes, order) * 65535)
        records["biases"], records["salience"] = blend("biases"), blend("salience")
        for name in ("steps", "categories"):
            records[name] = self._columns[name].take(sources, axis=0)
        masks = (random.random((4096, REGION_DIMS // 2)) < _BORROWED) * np.uint8(255)
        own, other = (self._columns["codes"].take(rows, axis=0) for rows in (sources, mates))
        records["codes"] = own ^ (
            (own ^ other) & masks.take(random.integers(4096, size=sources.shape), axis=0)
        )
        for name, column in self._cells.items():
            records[name] = column.take(cells, axis=0)
        plus, minus = self._scenes[random.integers(len(self._scenes), size=(2, count))]
        scenes = share * self._scenes[first] + (1 - share) * self._scenes[second] + _BORROWED * (plus - minus)
        records["scene"] = np.rint(scenes * (127 / np.abs(scenes).max(1, keepdims=True)))
        return records

    def _collage(
        self, first: Ints, second: Ints, share: Floats, random: np.random.Generator
    ) -> tuple[Ints, Floats, Ints]:
        """Return the real region behind each new one, its box, and the real cell behind each new one.

        A line at any angle parts the two photos.
        """
        angle = random.uniform(0, 2 * np.pi, (len(first), 1))
        regions, boxes, cells, along = [], [], [], []
        for photos in (first, second):
            moved, sources = _moved(self._boxes[photos], random)
            x0, y0, x1, y1 = moved.transpose(2, 0, 1)
            along.append(((x0 + x1) * np.cos(angle) + (y0 + y1) * np.sin(angle)) / 2)
            order = np.argsort(along[-1], axis=1)
            regions.append(photos[:, None] * REGIONS + order)
            boxes.append(pick(moved, order))
            cells.append(photos[:, None] * GRID**2 + sources)
        near = np.arange(REGIONS) < share * REGIONS
        line = np.where(near, np.sort(along[0], axis=1), -np.inf).max(1, keepdims=True)
        near_cells = _CENTRES[:, 0] * np.cos(angle) + _CENTRES[:, 1] * np.sin(angle) <= line
        return np.where(near, *regions), np.where(near[..., None], *boxes), np.where(near_cells, *cells)


def _moved(boxes: Floats, random: np.random.Generator) -> tuple[Floats, Ints]:
    """Mirror half of the photos, and shrink each by up to a quarter into any part of the frame.

    Return their boxes, and the cell that each new cell comes from.
    """
    mirrored = random.random(len(boxes)) < 0.5
    boxes[mirrored, :, ::2] = 1 - boxes[mirrored, :, 2::-2]
    zoom = random.uniform(0.75, 1, (len(boxes), 1, 1))
    shift = random.random((len(boxes), 1, 2)) * (1 - zoom)
    columns, rows = ((_CENTRES - shift) / zoom * GRID).astype(np.intp).clip(0, GRID - 1).transpose(2, 0, 1)
    cells = rows * GRID + np.where(mirrored[:, None], GRID - 1 - columns, columns)
    return boxes * zoom.astype(np.float32) + np.tile(shift, 2).astype(np.float32), cells


def _neighbours(vectors: Floats) -> Ints:
    """Return the (N, _ALIKE) rows of each vector's neighbours, padded with its own row if need be."""
    index = faiss.index_factory(vectors.shape[1], f"IVF{len(vectors) // 1000 + 1},Flat")
    index.cp.max_points_per_centroid, index.cp.min_points_per_centroid = 64, 1
    index.train(vectors)
    index.add(vectors)
    found = index.search(vectors, _ALIKE + 1)[1][:, 1:]
    return np.where(found < 0, np.arange(len(vectors))[:, None], found)
