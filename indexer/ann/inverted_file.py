"""Training and filling one FAISS index: an inverted file of 4-bit product codes, sized to its photos."""

import math
from typing import Any

import faiss
import numpy as np

from deixis.indexer.ann.entries import Kind, Numbers, identify
from deixis.indexer.store.reader import Store
from deixis.models.record import Floats
from deixis.models.regions import Regions

_LISTS = 0.33  # over the square root of the entries
_TRAINING = 48  # vectors for each list
_ROUNDS = 8  # of k-means
_RESIDUALS = 2048  # that the codes are fitted to
_UNSHRINK = 1.2  # codes understate what stands out from its list, which is what a search is after
_CHUNK = 512  # photos


class InvertedFile:
    """With faiss-gpu, the k-means and the choice of each vector's list run on the GPUs."""

    def __init__(self, kind: Kind, store: Store, numbers: Numbers) -> None:
        self._kind = kind
        lists = math.ceil(_LISTS * math.sqrt(len(numbers) * kind.per_photo))
        shuffled = np.random.default_rng(0).permutation(numbers)
        self._cut = kind.cut(Regions(store.records(shuffled[: 4 * _CHUNK], cells=False)))
        sample = self._sample(store, shuffled, max(lists * _TRAINING, _RESIDUALS))
        dims = sample.shape[1]
        means: Any = faiss.Kmeans(
            dims, lists, niter=_ROUNDS, gpu=faiss.get_num_gpus(), min_points_per_centroid=1
        )
        means.train(sample)
        # A vector joins its nearest centroid, which leaves the least to encode. Queries go by inner product.
        self._nearest = means.index
        self._centroids = faiss.IndexFlatIP(dims)
        self._centroids.add(means.centroids)
        self._index = faiss.IndexIVFPQ(
            self._centroids, dims, lists, kind.codes, 4, faiss.METRIC_INNER_PRODUCT
        )
        few = sample[:_RESIDUALS]
        codebook = _codebook(few - means.centroids[self._lists(few)], kind.codes)
        faiss.copy_array_to_vector(codebook.ravel(), self._index.pq.centroids)
        self._index.is_trained = True

    def _sample(self, store: Store, shuffled: Numbers, size: int) -> Floats:
        """About `size` vectors in random order, a few from each of many photos."""
        random, each, parts = np.random.default_rng(0), min(self._kind.per_photo, 8), []
        photos = shuffled[: math.ceil(size / each)]
        for chunk in np.split(photos, range(_CHUNK, len(photos), _CHUNK)):
            vectors = self._kind.entries(Regions(store.records(chunk, cells=False)), self._cut)[2]
            parts.append(vectors[random.permutation(len(vectors))[: each * len(chunk)]])
        return random.permutation(np.concatenate(parts))

    def _lists(self, vectors: Floats) -> Numbers:
        return self._nearest.assign(vectors, 1).ravel()

    def add(self, regions: Regions, numbers: Numbers) -> None:
        photos, places, vectors = self._kind.entries(regions, self._cut)
        ids, lists = identify(numbers[photos], regions.records["boxes"][photos, places]), self._lists(vectors)
        self._index.add_core(len(ids), *map(faiss.swig_ptr, (vectors, ids, lists)))

    def packed(self) -> faiss.Index:
        """The same codes, interleaved for FAISS's SIMD scan. It is a CPU index wherever it was built."""
        packed: Any = faiss.IndexIVFPQFastScan(self._index)
        centroids = faiss.vector_to_array(packed.pq.centroids)
        faiss.copy_array_to_vector(centroids * np.float32(_UNSHRINK), packed.pq.centroids)
        packed.referenced_objects = [self._centroids]
        return packed


def _codebook(residuals: Floats, codes: int) -> Floats:
    """(codes, 16, dimensions of a code). Residuals differ only in spread, so one k-means serves all codes."""
    residuals = residuals + np.random.default_rng(0).normal(0, 1e-4, residuals.shape).astype(
        np.float32
    )  # never all 0
    spread = residuals.std(0)
    points = (residuals / spread).reshape(-1, residuals.shape[1] // codes)
    means: Any = faiss.Kmeans(points.shape[1], 16, niter=25, max_points_per_centroid=1024)
    means.train(points)
    return means.centroids * spread.reshape(codes, 1, -1)
