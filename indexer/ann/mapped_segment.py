"""Searches one segment's files. They are memory-mapped, so all searching processes share one copy."""

import math
from pathlib import Path

import faiss
import numpy as np
from numpy.typing import NDArray

from deixis.errors import DeixisError
from deixis.indexer.ann.entries import ENTRY_ID, ENTRY_TYPES, NUMBER, SCENE_ROW, EntryType, Numbers
from deixis.indexer.ann.fastscan_file import map_index
from deixis.indexer.ann.manifest import FOLDER, Segment
from deixis.models.record import Floats

_MIN_PROBES = 8
_CHUNK = 256  # this many rows, widened to floats, stay in a core's cache


class MappedSegment:
    """An open segment. It is thread-safe, and keeps working after a writer has deleted its files."""

    def __init__(self, index: Path, segment: Segment) -> None:
        self._index, self.segment = index, segment
        paths = {part: index / FOLDER / file.name for part, file in segment.files.items()}
        try:
            self._inverted = {entry_type: map_index(paths[entry_type.name]) for entry_type in ENTRY_TYPES}
        except (RuntimeError, ValueError, MemoryError) as error:
            raise self._damaged() from error
        self._codebooks = {
            entry_type: faiss.vector_to_array(index.pq.centroids).reshape(entry_type.subquantizers, 16, -1)
            for entry_type, index in self._inverted.items()
        }
        table = np.memmap(paths["table"], mode="r")
        self.numbers: Numbers = np.frombuffer(table, NUMBER, segment.photos)
        self._rows = np.frombuffer(table, SCENE_ROW, segment.photos, self.numbers.nbytes)

    def range_search(
        self, entry_type: EntryType, vector: Floats, threshold: float, share: float
    ) -> tuple[Floats, NDArray[np.void]]:
        """Return the inner products above `threshold` and their entry ids, probing a `share` of the lists."""
        index = self._inverted[entry_type]
        probes = min(index.nlist, _MIN_PROBES + math.ceil(share * index.nlist))
        scaled_query, settings = entry_type.scaled_query(vector), faiss.SearchParametersIVF()
        settings.nprobe = probes
        # The scan compares in 16 bits, and a threshold outside what it can compute would wrap round.
        [centroids], _ = index.quantizer.search(scaled_query[None], probes)
        terms = self._codebooks[entry_type] @ scaled_query.reshape(entry_type.subquantizers, -1, 1)
        lowest, highest = centroids[-1] + terms.min(1).sum(), centroids[0] + terms.max(1).sum()
        threshold = float(np.clip(threshold, lowest + 0.01 * (centroids[-1] - lowest), highest))
        _, products, ids = index.range_search(scaled_query[None], threshold, params=settings)
        if ids.view(ENTRY_ID)["number"].max(initial=0) >= self.segment.stop:
            raise self._damaged()
        return products, ids.view(ENTRY_ID)

    def cosines(self, numbers: Numbers, vectors: Floats) -> Floats:
        """Return the exact (N, V) products of N photos' unit scene vectors with (V, SCENE_DIMS) vectors."""
        positions = np.searchsorted(self.numbers, numbers)
        cosines = np.empty((len(numbers), len(vectors)), np.float32)
        for start in range(0, len(positions), _CHUNK):
            rows = self._rows.take(positions[start : start + _CHUNK], mode="clip")
            products = np.vecdot(rows["scene"].astype(np.float32)[:, None], vectors)
            cosines[start : start + _CHUNK] = products / rows["length"][:, None]
        return cosines

    def _damaged(self) -> DeixisError:
        return DeixisError(f"the FAISS files in {self._index} are damaged. `deixis check` rebuilds them.")
