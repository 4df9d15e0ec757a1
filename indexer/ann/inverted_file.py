"""Trains and fills one FAISS index: an inverted file of 4-bit product codes, sized to its photos."""

import math
from typing import Any

import faiss
import numpy as np

from deixis.indexer.ann.entries import EntryType, Numbers, pack_ids
from deixis.indexer.store.reader import Store
from deixis.models.record import Floats
from deixis.models.regions import Regions

_LISTS_PER_SQRT_ENTRIES = 0.33
_SAMPLES_PER_LIST = 48
_KMEANS_ROUNDS = 8
_CODEBOOK_SAMPLES = 2048
_RESIDUAL_GAIN = 1.2  # quantising shrinks the large residuals, which are the ones that a search wants
_CHUNK = 512  # photos
_GPU_SCRATCH_BYTES = 256 << 20  # the default is up to 1.5 GiB, of a card that may be running the models too


def gpu_resources() -> Any:
    """Return FAISS's resources for the first CUDA GPU, or None if it has none. A faulty GPU may abort."""
    swig: Any = faiss
    # The Mac wheels count Metal as a GPU. Only builds for CUDA have this class.
    if not hasattr(swig, "GpuResourcesVector") or not swig.get_num_gpus():
        return None
    resources = swig.StandardGpuResources()
    resources.setTempMemory(_GPU_SCRATCH_BYTES)
    return resources


class InvertedFile:
    """An index that is trained on construction. With `resources`, k-means and list assignment use a GPU."""

    def __init__(self, entry_type: EntryType, store: Store, numbers: Numbers, resources: Any = None) -> None:
        self._entry_type = entry_type
        lists = math.ceil(_LISTS_PER_SQRT_ENTRIES * math.sqrt(len(numbers) * entry_type.per_photo))
        shuffled = np.random.default_rng(0).permutation(numbers)
        self._min_priority = entry_type.min_priority(
            Regions(store.records(shuffled[: 4 * _CHUNK], cells=False))
        )
        sample = self._sample(store, shuffled, max(lists * _SAMPLES_PER_LIST, _CODEBOOK_SAMPLES))
        dims = sample.shape[1]
        kmeans: Any = faiss.Kmeans(dims, lists, niter=_KMEANS_ROUNDS, min_points_per_centroid=1)
        if resources is not None:
            kmeans.index = faiss.index_cpu_to_gpu(resources, 0, kmeans.index)  # pyright: ignore[reportAttributeAccessIssue]
        kmeans.train(sample)
        # A vector joins its nearest centroid, which leaves the least to encode. Queries go by inner product.
        self._nearest = kmeans.index
        self._centroids = faiss.IndexFlatIP(dims)
        self._centroids.add(kmeans.centroids)
        self._index = faiss.IndexIVFPQ(
            self._centroids, dims, lists, entry_type.subquantizers, 4, faiss.METRIC_INNER_PRODUCT
        )
        few = sample[:_CODEBOOK_SAMPLES]
        codebook = _codebook(few - kmeans.centroids[self._nearest_lists(few)], entry_type.subquantizers)
        faiss.copy_array_to_vector(codebook.ravel(), self._index.pq.centroids)
        self._index.is_trained = True

    def _sample(self, store: Store, shuffled: Numbers, size: int) -> Floats:
        """Return about `size` vectors in random order, a few from each of many photos."""
        random, each, parts = np.random.default_rng(0), min(self._entry_type.per_photo, 8), []
        photos = shuffled[: math.ceil(size / each)]
        for chunk in np.split(photos, range(_CHUNK, len(photos), _CHUNK)):
            vectors = self._entry_type.entries(
                Regions(store.records(chunk, cells=False)), self._min_priority
            )[2]
            parts.append(vectors[random.permutation(len(vectors))[: each * len(chunk)]])
        return random.permutation(np.concatenate(parts))

    def _nearest_lists(self, vectors: Floats) -> Numbers:
        return self._nearest.assign(vectors, 1).ravel()

    def add(self, regions: Regions, numbers: Numbers) -> None:
        photos, region_numbers, vectors = self._entry_type.entries(regions, self._min_priority)
        ids, lists = (
            pack_ids(numbers[photos], regions.records["boxes"][photos, region_numbers]),
            self._nearest_lists(vectors),
        )
        self._index.add_core(len(ids), *map(faiss.swig_ptr, (vectors, ids, lists)))

    def fast_scan(self) -> faiss.Index:
        """Return the index with its codes interleaved for FAISS's SIMD scan. It is always a CPU index."""
        fast_scan: Any = faiss.IndexIVFPQFastScan(self._index)
        centroids = faiss.vector_to_array(fast_scan.pq.centroids)
        faiss.copy_array_to_vector(centroids * np.float32(_RESIDUAL_GAIN), fast_scan.pq.centroids)
        fast_scan.referenced_objects = [self._centroids]
        return fast_scan


def _codebook(residuals: Floats, subquantizers: int) -> Floats:
    """Return the centroids of all subquantizers, as (subquantizers, 16, dimensions of each).

    The residuals' dimensions differ only in spread, so one k-means serves them all.
    """
    noise = np.random.default_rng(0).normal(0, 1e-4, residuals.shape).astype(np.float32)
    residuals = residuals + noise  # so that no dimension has a spread of zero
    spread = residuals.std(0)
    points = (residuals / spread).reshape(-1, residuals.shape[1] // subquantizers)
    kmeans: Any = faiss.Kmeans(points.shape[1], 16, niter=25, max_points_per_centroid=1024)
    kmeans.train(points)
    return kmeans.centroids * spread.reshape(subquantizers, 1, -1)
