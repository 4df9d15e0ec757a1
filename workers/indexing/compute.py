"""Starts the workers that suit a list of files, and runs the files through them."""

import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from itertools import chain

from deixis.hardware import core_count, may_have_gpu
from deixis.indexer.sources.listing import PendingFile
from deixis.indexer.sources.plan import Plan
from deixis.indexer.sources.spool import Spool
from deixis.indexer.store.writer import Writer
from deixis.indexer.video.formats import is_video
from deixis.models.exports.cache import prepare
from deixis.workers.indexing.commit_buffer import CommitBuffer
from deixis.workers.indexing.photo_dispatch import PhotoDispatcher
from deixis.workers.indexing.photo_worker import ModelConfig, PhotoWorker
from deixis.workers.indexing.publisher import publishing
from deixis.workers.indexing.summary import VIDEO_STAGE, RunCounts, StageProgress, estimate_moments
from deixis.workers.indexing.video_dispatch import VideoDispatcher
from deixis.workers.runtime.child_pool import ChildPool
from deixis.workers.runtime.cluster import connect
from deixis.workers.runtime.pool import Pool
from deixis.workers.runtime.supervisor import WorkerSupervisor

MAX_FILES_WITHOUT_RAY = 24  # one plain process finishes this many before Ray would have paid for its start


def compute(
    plan: Plan,
    writer: Writer,
    config: ModelConfig,
    *,
    workers: int | None,
    address: str | None,
    timeout: float,
    wait: float,
    progress: StageProgress,
    notify: Callable[[str], object],
) -> RunCounts:
    """Compute what the plan lacks and return the counts.

    New photos go first, then photos that lack a part, and videos last.
    """
    parts, videos = (plan.pending, plan.without_metadata, plan.without_cells), Spool[PendingFile]()
    for file in filter(lambda file: is_video(file.path), chain(*parts)):
        videos.append(file)
    photos = (file for file in chain(*parts) if not is_video(file.path))
    files, video_bytes = sum(map(len, parts)), sum(file.size for file in videos)
    photo_count = files - len(videos)
    pictures = photo_count + sum(1 if file.unchanged else estimate_moments(file) for file in videos)
    buffer = CommitBuffer(writer, plan.roots.values())
    if not address and not config.factory:
        progress("Preparing the models", 0, None)
        # Prepare the models once, with progress shown, rather than in every worker.
        prepare(config.backbones, image=not may_have_gpu())
    progress("Starting the workers", 0, None)

    def useful_workers() -> int:
        pieces = max(files, video_dispatcher.spans)
        return min(pieces, workers or pieces)

    with (
        publishing(writer.store) as publish_if_due,  # outermost: a cluster is not held for the last build
        _pool(config, pictures, workers, address) as pool,
        closing(WorkerSupervisor(pool, useful_workers, wait, notify)) as supervisor,
    ):
        video_dispatcher = VideoDispatcher(supervisor, buffer, videos, timeout)

        def advance(done: int) -> None:
            publish_if_due()
            progress("Indexing", done, photo_count)

        def advance_videos(_files: int) -> None:
            publish_if_due()
            progress(VIDEO_STAGE, round(video_dispatcher.bytes_done()), video_bytes)

        began = time.monotonic()
        PhotoDispatcher(supervisor, buffer, photos, timeout).run(photo_count, advance)
        if buffer.counts.added > MAX_FILES_WITHOUT_RAY and not buffer.counts.unchanged:
            writer.set_meta("rate", buffer.counts.added / (time.monotonic() - began))
        video_dispatcher.run(len(videos), advance_videos)
        buffer.counts.dismissed_nodes = supervisor.failed_nodes()
    return buffer.counts


@contextmanager
def _pool(config: ModelConfig, pictures: int, workers: int | None, address: str | None) -> Iterator[Pool]:
    if pictures <= MAX_FILES_WITHOUT_RAY and not address:
        yield ChildPool(PhotoWorker, config, core_count(workers))
        return
    with connect(address, core_count(workers) if workers else None):
        # Imported late, since it imports Ray, whose settings `connect` must make first.
        from deixis.workers.runtime.actor_pool import ActorPool

        yield ActorPool(PhotoWorker, config)
