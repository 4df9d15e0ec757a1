"""Searches all of an index's segments as one, to a depth that is given in entries for each photo."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from deixis.indexer.ann.entries import ENTRY_TYPES, EntryType, Numbers
from deixis.indexer.ann.manifest import Segment
from deixis.indexer.store.reader import Store
from deixis.models.record import Floats
from deixis.models.regions import Regions

_SAMPLE = 512  # photos that are sampled to turn a depth into a threshold
_MIN_SAMPLED_ENTRIES = 8  # a threshold rests on at least this many of the sample's entries
_PROBED = 0.012  # the least share of the inverted lists to scan
_PROBED_PER_FOUND = 2.5  # the further share of lists, as a multiple of the share of entries wanted
_UNSEEN_QUANTILE = 0.75  # a photo with no entry found is given this quantile of such photos' best products


@dataclass(frozen=True)
class Depth:
    """Asks for the entries whose product exceeds `clear`, but for `least` to `most` a photo on average."""

    least: float
    most: float = 0
    clear: float = np.inf


@dataclass(frozen=True)
class Entries:
    """The entries that a search found."""

    products: Floats  # (E,)
    photos: NDArray[np.uint32]  # (E,)
    boxes: NDArray[np.uint32]  # (E,): four bytes each
    unseen: float  # the product to assume for a photo that has none of these entries


class SegmentSearcher:
    def __init__(self, store: Store, segments: Sequence[Segment]) -> None:
        from deixis.indexer.ann.mapped_segment import MappedSegment  # imported late, since it imports FAISS

        self._segments = [MappedSegment(store.folder, segment) for segment in segments]
        self._starts, self.end = [segment.start for segment in segments], segments[-1].stop
        step = max(1, sum(segment.photos for segment in segments) // _SAMPLE)
        sample = store.records(np.concatenate([one.numbers[::step] for one in self._segments]), cells=False)
        kept = sample["size"].any(-1)  # a pruned photo's record is all zeros
        regions = Regions(sample[kept] if kept.any() else sample)
        self._samples = {
            entry_type: entry_type.entries(regions, entry_type.min_priority(regions))
            for entry_type in ENTRY_TYPES
        }

    def search(self, entry_type: EntryType, vectors: Floats, depth: Depth) -> Entries:
        """Return the entries that have a high inner product with any of the vectors."""
        _, region_numbers, sampled_vectors = self._samples[entry_type]
        # After a matrix product, BLAS's own threads would spin and take a core from the search.
        sample = np.vecdot(sampled_vectors, entry_type.scaled_query(vectors)[:, None]).max(0)
        ranked, best = np.sort(sample), np.maximum.reduceat(sample, np.flatnonzero(region_numbers == 0))
        clear = len(ranked) - np.searchsorted(ranked, depth.clear)
        wanted = max(
            _MIN_SAMPLED_ENTRIES, round(depth.least * len(best)), min(round(depth.most * len(best)), clear)
        )
        threshold = ranked[max(0, len(ranked) - wanted - 1)]
        probed = _PROBED + _PROBED_PER_FOUND * wanted / len(ranked)
        found = [
            one.range_search(entry_type, vector, threshold, probed)
            for one in self._segments
            for vector in vectors
        ]
        rest = np.sort(np.append(best[best <= threshold], threshold))
        return Entries(
            np.concatenate([products for products, _ in found]),
            np.concatenate([ids["number"] for _, ids in found]),
            np.concatenate([ids["box"] for _, ids in found]),
            float(rest[int(_UNSEEN_QUANTILE * len(rest))]),
        )

    def cosines(self, numbers: Numbers, vectors: Floats) -> Floats:
        """Return the exact (N, V) products of photos' scenes with V vectors. `numbers` must ascend."""
        parts = zip(
            self._segments, np.split(numbers, np.searchsorted(numbers, self._starts[1:])), strict=True
        )
        return np.concatenate([segment.cosines(part, vectors) for segment, part in parts])
