"""The files that wait for a worker."""

from collections import deque
from collections.abc import Iterable

from deixis.indexer.sources.listing import PendingFile

_BATCH_BYTES = 256 << 20  # a worker holds the files of a few batches at once


class Backlog:
    def __init__(self, files: Iterable[PendingFile]) -> None:
        self.returned: deque[PendingFile] = deque()  # handed back by a node that could not process them
        self._fresh = iter(files)

    def take(self, most: int) -> list[PendingFile]:
        batch, size = [], 0
        while len(batch) < most and size < _BATCH_BYTES:
            file = self.returned.popleft() if self.returned else next(self._fresh, None)
            if file is None:
                break
            batch.append(file)
            size += file.size
        return batch
