"""Finds each signature's nearest among those before it, in time that grows almost linearly."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from deixis.models.record import Ints
from deixis.query.duplicates.signatures import BITS

NEIGHBOURS = 3

_BATCH = 512  # signatures that are compared with each other exactly
_LINKS, _BUILD_DEPTH, _SEARCH_DEPTH = 32, 64, 128  # of the HNSW graph that holds the earlier batches


def earlier_neighbours(codes: NDArray[np.uint8]) -> Iterator[tuple[Ints, Ints, Ints]]:
    """Yield B rows at a time, with their (B, NEIGHBOURS) nearest earlier rows and those Hamming distances.

    The nearest comes first. Where there are too few earlier rows, the distance is `BITS` or more.
    """
    graph = None
    for start in range(0, len(codes), _BATCH):
        batch = codes[start : start + _BATCH]
        rows = np.arange(start, start + len(batch))
        distances = np.zeros((len(batch), len(batch)), np.intp)
        for words in batch.view(np.uint64).T.copy():
            distances += np.bitwise_count(words[:, None] ^ words)
        distances[rows[:, None] <= rows] = BITS
        found = np.broadcast_to(rows, distances.shape)
        if start:
            import faiss  # late, since the hits of a search seldom fill a batch

            if graph is None:
                graph = faiss.IndexBinaryHNSW(BITS, _LINKS)
                graph.hnsw.efConstruction, graph.hnsw.efSearch = _BUILD_DEPTH, _SEARCH_DEPTH
            graph.add(codes[start - _BATCH : start])
            far, earlier = graph.search(batch, NEIGHBOURS)
            distances, found = (
                np.hstack([np.where(earlier < 0, BITS, far), distances]),
                np.hstack([earlier, found]),
            )
        count = min(NEIGHBOURS, distances.shape[1])
        nearest = np.argpartition(distances, range(count), axis=1)[:, :count]
        yield rows, np.take_along_axis(found, nearest, 1), np.take_along_axis(distances, nearest, 1)
