"""Sends videos through the workers, each in spans that any worker can take.

A video is first opened: probed for its length and metadata, and hashed. Each span is committed when it is
done, so a later run computes only the others. The file itself is committed with the last of them.
"""

import math
from collections import Counter, deque
from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

from deixis.indexer.sources import locations
from deixis.indexer.sources.listing import PendingFile
from deixis.indexer.store.edit import MomentResult, SpanResult
from deixis.indexer.store.videos import Span
from deixis.workers.indexing.commit_buffer import CommitBuffer
from deixis.workers.indexing.dispatch import MIN_BYTES_PER_SECOND, Attempt, Dispatcher, Steps, with_metadata
from deixis.workers.indexing.replies import DecodedMoments, NodeProblem, Problem, ReadProblem, VideoHeader
from deixis.workers.runtime.supervisor import Task, Worker, WorkerSupervisor

SPAN_SECONDS = 60  # each starts by decoding from the keyframe before it, which a short one would not repay

_MAX_SPANS = 500  # each also reads the file's table of frames, which grows with the length
_MIN_PIXELS_PER_SECOND = 300_000  # to decode a second of video, a worker gets a second for this many a frame
_READ_ATTEMPTS = 3  # of a file that opens, and then cannot be read


@dataclass(eq=False)
class _Video:
    """A content whose spans are under way."""

    files: list[PendingFile]  # the first is read, and the others are its copies
    digest: bytes
    header: VideoHeader
    waiting: dict[Span, float]  # the spans that are not done, each with the seconds of it that are
    moments: int  # in the spans that are done
    damage: str | None = None  # why the first damaged span ended early


class _SpanWork(NamedTuple):
    video: _Video
    span: Span


_Work = PendingFile | _SpanWork  # a file is work that is yet to be opened


class VideoDispatcher(Dispatcher[_Work]):
    def __init__(
        self, supervisor: WorkerSupervisor, buffer: CommitBuffer, files: Iterable[PendingFile], timeout: float
    ) -> None:
        super().__init__(supervisor, buffer, timeout)
        self.spans = 0  # that have been found to do
        self._files, self._queue = iter(files), deque[_Work]()
        self._videos: dict[bytes, _Video] = {}
        self._read_failures: Counter[str] = Counter()
        self._settled_bytes = 0

    def bytes_done(self) -> float:
        """Return the sizes of the files that have a result, plus the share that is done of the others."""

        def done(video: _Video) -> float:
            left = sum(span.end - span.start - seconds for span, seconds in video.waiting.items())
            return sum(file.size for file in video.files) * (1 - left / video.header.duration)

        return self._settled_bytes + sum(map(done, self._videos.values()))

    def _take(self, worker: Worker) -> _Work | None:
        return self._queue.popleft() if self._queue else next(self._files, None)

    def _max_tasks(self, worker: Worker) -> int:
        # On one core, a second span would only be kept from another worker.
        return super()._max_tasks(worker) if worker.slot.gpu or worker.slot.threads > 1 else 1

    def _task(self, attempt: Attempt, work: _Work) -> Task:
        if self._is_over(work):
            return
        steps = self._index_span(attempt, work) if isinstance(work, _SpanWork) else self._open(attempt, work)
        interruption = yield from self._run_steps(attempt, steps)
        if interruption is None or self._is_over(work):
            return
        span = work.span if isinstance(work, _SpanWork) else None
        if isinstance(interruption, Problem):
            self._queue.appendleft(work)
        elif (reason := self._blame(attempt, interruption, _file_of(work).path, span)) is None:
            self._suspects.append(work)
        elif attempt.stage == "read":
            self._buffer.unreadable(self._give_up(work), reason)
        else:
            self._fail(work, reason)

    def _is_over(self, work: _Work) -> bool:
        """Return whether this is a span of a video that has been given up."""
        return isinstance(work, _SpanWork) and self._videos.get(work.video.digest) is not work.video

    def _open(self, attempt: Attempt, file: PendingFile) -> Steps:
        """Probe and hash a file, and queue those of its spans that the index lacks.

        The probe comes first, so that a large file which must be refused is not read to its end.
        """
        # Either call may read the whole file: a probe does if it is an MTS, or does not state its length.
        seconds = self._timeout + self._max_tasks(attempt.worker) * file.size / MIN_BYTES_PER_SECOND
        header = yield attempt.call("decode", "probe_video", seconds, file)
        if isinstance(header, Problem):
            return self._handle_problem(attempt, file, header)
        digest = self._buffer.stored_video(file.path) if file.unchanged else None
        if digest is None:
            digest = yield attempt.call("read", "hash_video", seconds, file.path)
        if isinstance(digest, Problem):
            return self._handle_problem(attempt, file, digest)
        self._supervisor.record_success(attempt.worker.slot.node)
        file = with_metadata(file, header)
        if digest in self._videos:
            self._videos[digest].files.append(file)
        elif self._buffer.has_video(digest):
            self._buffer.reuse(file, digest, is_video=True)
            self._settled_bytes += file.size
        else:
            stored = self._buffer.stored_spans(digest)
            waiting = {span: 0.0 for span in _spans(header.duration) if span not in stored}
            video = _Video([file], digest, header, waiting, moments=sum(map(len, stored.values())))
            self._videos[digest] = video
            self._queue.extend(_SpanWork(video, span) for span in waiting)
            self.spans += len(waiting)
            self._finish_if_done(video)
        return None

    def _index_span(self, attempt: Attempt, work: _SpanWork) -> Steps:
        """Decode a span's moments and run the model on them, a batch at a time, and then store them all."""
        if problem := (yield from self._load_model(attempt)):
            return problem
        (video, span), moments = work, list[MomentResult]()
        path, seconds = video.files[0].path, self._decoding_seconds(attempt.worker, work)
        while True:
            decoded = yield attempt.call("decode", "decode_span", seconds, attempt.number, path, span)
            if isinstance(decoded, Problem):
                return self._handle_problem(attempt, work, decoded)
            records = [self._buffer.record_of_pixels(pixels) for pixels in decoded.hashes]
            outcomes = []
            if records:  # the worker forgets the pictures whose records are known
                wanted = [None if record else False for record in records]
                outcomes = yield attempt.call(
                    "extract", "extract", 10 * self._timeout, attempt.number, wanted
                )
            if isinstance(outcomes, Problem):
                return outcomes
            failure = next((outcome for outcome in outcomes if isinstance(outcome, Problem)), None)
            if failure or self._is_over(work):
                yield attempt.call("decode", "close_span", self._timeout, attempt.number)
                return failure and self._handle_problem(attempt, work, failure)
            computed = (outcome.record for outcome in outcomes)
            records = [record or next(computed) for record in records]
            moments += map(MomentResult, decoded.times, records, decoded.hashes)
            self._supervisor.record_success(attempt.worker.slot.node)
            if decoded.is_last:
                self._store_span(work, moments, decoded)
                return None
            video.waiting[span] = min(decoded.times[-1], span.end) - span.start

    def _decoding_seconds(self, worker: Worker, work: _SpanWork) -> float:
        """Return how long one call may take. If a span shows nothing new, it decodes the whole of it."""
        header, length = work.video.header, work.span.end - work.span.start
        reading = work.video.files[0].size * length / header.duration / MIN_BYTES_PER_SECOND
        decoding = length * header.frame_pixels / _MIN_PIXELS_PER_SECOND
        return self._timeout + self._max_tasks(worker) * (reading + decoding)

    def _store_span(self, work: _SpanWork, moments: list[MomentResult], last: DecodedMoments) -> None:
        video, file = work.video, work.video.files[0]
        # The moments are stored under the file's hash, so they must be of the bytes that were hashed.
        if locations.try_stat(file.path) != (file.size, file.stamp):
            if not self._settle_unreadable(self._give_up(work), locations.stat):
                self._buffer.unreadable(file, "it changed while it was being read")
            return
        self._buffer.add_span(SpanResult(video.digest, video.header.duration, work.span, moments))
        del video.waiting[work.span]
        video.moments += len(moments)
        video.damage = video.damage or last.damage
        self._finish_if_done(video)

    def _finish_if_done(self, video: _Video) -> None:
        if video.waiting:
            return
        digest, (first, *copies) = video.digest, self._close(video)
        if not video.moments:
            for file in video.files:
                self._buffer.fail(file, video.damage or "it shows nothing but plain black or white")
            return
        self._buffer.add_video(first, digest)
        for copy in copies:
            self._buffer.reuse(copy, digest, is_video=True)

    def _handle_problem(self, attempt: Attempt, work: _Work, problem: Problem) -> Problem | None:
        """Record a file's problem, or queue the work again. Return the problem if it is the node's."""
        if isinstance(problem, NodeProblem):
            return problem
        if self._is_over(work):
            return None
        file = _file_of(work)
        if not isinstance(problem, ReadProblem):
            self._fail(work, problem.reason)
        elif self._settle_unreadable(file, _try_opening):
            self._give_up(work)
        elif not problem.was_open:
            self._blame_node(attempt.worker, file, problem)
            self._queue.append(work)
        else:
            self._read_failures[file.path] += 1
            if self._read_failures[file.path] < _READ_ATTEMPTS:
                self._queue.append(work)
            else:
                self._buffer.unreadable(self._give_up(work), problem.reason)
        return None

    def _fail(self, work: _Work, reason: str) -> None:
        """Record that the content is at fault, for the file and its copies."""
        if isinstance(work, PendingFile):
            self._buffer.fail(self._give_up(work), reason)
            return
        for file in self._close(work.video):
            self._buffer.fail(file, reason)

    def _give_up(self, work: _Work) -> PendingFile:
        """Stop reading a file, and return it. Its copies, which may be readable, are opened afresh."""
        file = _file_of(work)
        self._settled_bytes += file.size
        if isinstance(work, _SpanWork):
            self._queue.extend(self._videos.pop(work.video.digest).files[1:])
        return file

    def _close(self, video: _Video) -> list[PendingFile]:
        """Stop work on a video, and return its files."""
        del self._videos[video.digest]
        self._settled_bytes += sum(file.size for file in video.files)
        return video.files


def _spans(duration: float) -> list[Span]:
    length = max(SPAN_SECONDS, math.ceil(duration / _MAX_SPANS))
    return [Span(start, min(start + length, duration)) for start in range(0, math.ceil(duration), length)]


def _file_of(work: _Work) -> PendingFile:
    return work.video.files[0] if isinstance(work, _SpanWork) else work


def _try_opening(path: str) -> None:
    with locations.reading(path):
        pass
