"""An append-only list that spills to disk, for lists of files that may not fit in memory."""

import pickle
import tempfile
from collections.abc import Iterator

from deixis.errors import DeixisError

_CHUNK = 4096


class Spool[T]:
    """Append, then iterate. All but the last chunk is in an unnamed file, which no crash leaves behind."""

    def __init__(self) -> None:
        self._file = None
        self._chunks = 0
        self._last: list[T] = []

    def __len__(self) -> int:
        return self._chunks * _CHUNK + len(self._last)

    def append(self, item: T) -> None:
        self._last.append(item)
        if len(self._last) == _CHUNK:
            try:
                self._file = self._file or tempfile.TemporaryFile()  # noqa: SIM115 (closed with the spool)
                pickle.dump(self._last, self._file)
                self._file.flush()
            except OSError as error:
                raise DeixisError(
                    f"cannot write the list of files to the temporary folder: {error.strerror}. "
                    "Free some space there, or set TMPDIR."
                ) from error
            self._chunks += 1
            self._last = []

    def __iter__(self) -> Iterator[T]:
        if self._file:
            self._file.seek(0)
            for _ in range(self._chunks):
                yield from pickle.load(self._file)
        yield from self._last

    def __del__(self) -> None:
        if self._file:
            self._file.close()
