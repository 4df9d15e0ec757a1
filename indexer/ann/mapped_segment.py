"""Searching a segment's files. They are mapped, so all searching processes share one copy."""

import math
from pathlib import Path

import faiss
import numpy as np
from numpy.typing import NDArray

from deixis.errors import DeixisError
from deixis.indexer.ann.entries import ID, KINDS, NUMBER, ROW, Kind, Numbers
from deixis.indexer.ann.fastscan_file import map_index
from deixis.indexer.ann.manifest import FOLDER, Segment
from deixis.models.record import Floats

_LEAST_LISTS = 8
_CHUNK = 256  # rows that, widened to floats, stay in a core's cache


class MappedSegment:
    """Thread-safe, and it goes on working after a writer has deleted its files."""

    def __init__(self, index: Path, segment: Segment) -> None:
        self._index, self.segment = index, segment
        paths = {part: index / FOLDER / file.name for part, file in segment.files.items()}
        try:
            self._inverted = {kind: map_index(paths[kind.name]) for kind in KINDS}
        except (RuntimeError, ValueError, MemoryError) as error:
            raise self._damaged() from error
        self._codebooks = {
            kind: faiss.vector_to_array(index.pq.centroids).reshape(kind.codes, 16, -1)
            for kind, index in self._inverted.items()
        }
        table = np.memmap(paths["table"], mode="r")
        self.numbers: Numbers = np.frombuffer(table, NUMBER, segment.photos)
        self._rows = np.frombuffer(table, ROW, segment.photos, self.numbers.nbytes)

    def above(
        self, kind: Kind, vector: Floats, least: float, share: float
    ) -> tuple[Floats, NDArray[np.void]]:
        """The products with `vector` that exceed `least`, and their IDs, in the likeliest share of lists."""
        index = self._inverted[kind]
        lists = min(index.nlist, _LEAST_LISTS + math.ceil(share * index.nlist))
        query, settings = kind.query(vector), faiss.SearchParametersIVF()
        settings.nprobe = lists
        # The scan compares in 16 bits, and a threshold outside what it can compute would wrap round.
        [centroids], _ = index.quantizer.search(query[None], lists)
        terms = self._codebooks[kind] @ query.reshape(kind.codes, -1, 1)
        lowest, highest = centroids[-1] + terms.min(1).sum(), centroids[0] + terms.max(1).sum()
        least = float(np.clip(least, lowest + 0.01 * (centroids[-1] - lowest), highest))
        _, products, ids = index.range_search(query[None], least, params=settings)
        if ids.view(ID)["number"].max(initial=0) >= self.segment.stop:
            raise self._damaged()
        return products, ids.view(ID)

    def cosines(self, numbers: Numbers, vectors: Floats) -> Floats:
        """(N, V): some of its photos' scenes times (V, SCENE_DIMS) vectors, exactly."""
        places = np.searchsorted(self.numbers, numbers)
        cosines = np.empty((len(numbers), len(vectors)), np.float32)
        for start in range(0, len(places), _CHUNK):
            rows = self._rows.take(places[start : start + _CHUNK], mode="clip")
            products = np.vecdot(rows["scene"].astype(np.float32)[:, None], vectors)
            cosines[start : start + _CHUNK] = products / rows["length"][:, None]
        return cosines

    def _damaged(self) -> DeixisError:
        return DeixisError(f"the FAISS files in {self._index} are damaged. `deixis check` rebuilds them.")
