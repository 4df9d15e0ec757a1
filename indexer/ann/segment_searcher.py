"""An index's segments, searched as one and to a depth that is given in entries for each photo."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from deixis.indexer.ann.entries import KINDS, Kind, Numbers
from deixis.indexer.ann.manifest import Segment
from deixis.indexer.store.reader import Store
from deixis.models.record import Floats
from deixis.models.regions import Regions

_SAMPLE = 512  # photos, which turn a depth into a threshold
_FEWEST = 8  # of their entries that a threshold rests on
_PROBED, _PROBED_PER_FOUND = (
    0.012,
    2.5,
)  # the share of lists to scan, and more for the share of entries wanted
_HOPE = 0.75  # an unseen photo counts as this quantile of the unseen


@dataclass(frozen=True)
class Depth:
    """See the entries whose product exceeds `clear`, but at least and at most so many for each photo."""

    least: float
    most: float = 0
    clear: float = np.inf


@dataclass(frozen=True)
class Entries:
    products: Floats  # (E,)
    photos: NDArray[np.uint32]  # (E,)
    boxes: NDArray[np.uint32]  # (E,): four bytes each
    unseen: float  # the product to suppose of a photo that has none of these


class Published:
    def __init__(self, store: Store, segments: Sequence[Segment]) -> None:
        from deixis.indexer.ann.mapped_segment import MappedSegment  # late, since it imports FAISS

        self._segments = [MappedSegment(store.folder, segment) for segment in segments]
        self._starts, self.end = [segment.start for segment in segments], segments[-1].stop
        step = max(1, sum(segment.photos for segment in segments) // _SAMPLE)
        sample = store.records(np.concatenate([one.numbers[::step] for one in self._segments]), cells=False)
        kept = sample["size"].any(-1)  # a pruned photo's record is all zeros
        regions = Regions(sample[kept] if kept.any() else sample)
        self._samples = {kind: kind.entries(regions, kind.cut(regions)) for kind in KINDS}

    def search(self, kind: Kind, vectors: Floats, depth: Depth) -> Entries:
        """The entries that suit any of some vectors."""
        _, places, known = self._samples[kind]
        # Not a matrix product, after which BLAS's own threads would spin and take a core from the search.
        sample = np.vecdot(known, kind.query(vectors)[:, None]).max(0)
        ranked, best = np.sort(sample), np.maximum.reduceat(sample, np.flatnonzero(places == 0))
        clear = len(ranked) - np.searchsorted(ranked, depth.clear)
        wanted = max(_FEWEST, round(depth.least * len(best)), min(round(depth.most * len(best)), clear))
        least = ranked[max(0, len(ranked) - wanted - 1)]
        probed = _PROBED + _PROBED_PER_FOUND * wanted / len(ranked)
        found = [one.above(kind, vector, least, probed) for one in self._segments for vector in vectors]
        rest = np.sort(np.append(best[best <= least], least))
        return Entries(
            np.concatenate([products for products, _ in found]),
            np.concatenate([ids["number"] for _, ids in found]),
            np.concatenate([ids["box"] for _, ids in found]),
            float(rest[int(_HOPE * len(rest))]),
        )

    def cosines(self, numbers: Numbers, vectors: Floats) -> Floats:
        """(N, V): ascending photos' scenes times (V, SCENE_DIMS) vectors, exactly."""
        parts = zip(
            self._segments, np.split(numbers, np.searchsorted(numbers, self._starts[1:])), strict=True
        )
        return np.concatenate([segment.cosines(part, vectors) for segment, part in parts])
