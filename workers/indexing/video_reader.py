"""A worker's reading of videos. It holds no file in memory, and no more of a span than one batch."""

from collections.abc import Callable, Generator, Iterator
from contextlib import contextmanager
from dataclasses import replace
from itertools import islice
from typing import TYPE_CHECKING, BinaryIO

from deixis.indexer.decoding.decode import DecodeError
from deixis.indexer.sources import locations
from deixis.indexer.sources.listing import PendingFile, SourceError
from deixis.indexer.store.videos import Span
from deixis.indexer.video import formats
from deixis.workers.indexing.replies import NodeProblem, Problem, ReadProblem, VideoHeader

if TYPE_CHECKING:
    from deixis.indexer.video.clip import Clip, Moment


class _CannotOpen(SourceError):
    pass


class VideoReader:
    """Each span that is under way is open under a number. Each may be read by a different thread."""

    def __init__(self, threads: int) -> None:
        self._threads = threads
        self._spans: dict[int, Generator[Moment]] = {}

    def hash(self, path: str) -> bytes | Problem:
        def hash_whole() -> bytes:
            with _reading(path) as file:
                return locations.hash_file(file)

        return _outcome(hash_whole)

    def probe(self, file: PendingFile, sidecars: dict[str, bytes]) -> VideoHeader | Problem:
        def read_header() -> VideoHeader:
            with self._clip(file.path) as clip:
                if not file.unchanged:
                    clip.check_clock()
                # A face's box would hold for one frame, and nothing says which.
                metadata = replace(clip.read_metadata(sidecars), regions=())
                complete, (width, height) = len(sidecars) == len(file.sidecars.names), clip.size
                return VideoHeader(metadata, complete, clip.duration, width * height)

        return _outcome(read_header)

    def next_moments(
        self, number: int, path: str, span: Span, side: int, count: int
    ) -> "tuple[list[Moment], str | None] | Problem":
        """Return the next `count` moments of a span. Fewer mean that it has ended, and has been closed.

        They come with the cause, if it was damage that ended the span.
        """

        def all_moments() -> "Generator[Moment]":
            with self._clip(path) as clip:
                yield from clip.moments(*span, side)

        def take() -> "tuple[list[Moment], str | None]":
            found: list[Moment] = []
            try:
                for moment in islice(self._spans.setdefault(number, all_moments()), count):
                    found.append(moment)
            except DecodeError as error:
                return found, str(error)
            return found, None

        outcome = _outcome(take)
        if isinstance(outcome, Problem) or len(outcome[0]) < count:
            self.close_span(number)
        return outcome

    def close_span(self, number: int) -> None:
        if moments := self._spans.pop(number, None):
            moments.close()

    @contextmanager
    def _clip(self, path: str) -> "Iterator[Clip]":
        from deixis.indexer.video.clip import Clip  # PyAV is an extra

        with _reading(path) as file, Clip(file, threads=self._threads) as clip:
            yield clip


@contextmanager
def _reading(path: str) -> Iterator[BinaryIO]:
    """Open a file as `locations.reading` does, but with an error of its own if it cannot even be opened."""
    was_open = False
    try:
        with locations.reading(path) as file:
            was_open = True
            yield file
    except SourceError as error:
        raise error if was_open else _CannotOpen(*error.args) from None


def _outcome[T](read: Callable[[], T]) -> T | Problem:
    if not formats.available():
        return NodeProblem(f"cannot decode: {formats.INSTALL_HINT}")
    try:
        return read()
    except SourceError as error:
        return ReadProblem(error.reason, was_open=not isinstance(error, _CannotOpen))
    except DecodeError as error:
        return Problem(str(error))
    except MemoryError:
        return Problem("there is not enough memory to decode it")
