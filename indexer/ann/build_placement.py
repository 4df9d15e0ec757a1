"""Chooses where a segment is built: on a GPU or the CPU, and in this process or a child.

FAISS answers most faults of a GPU, such as a full or unsupported card, by aborting. So only a child touches
one, and the CPU builds whatever that child could not.
"""

import logging
import sys
import threading
from collections.abc import Callable

from deixis.child_process import ChildError, call_in_child
from deixis.hardware import may_have_gpu
from deixis.indexer.ann.entries import Numbers
from deixis.indexer.ann.manifest import Segment
from deixis.indexer.store.reader import Store

_BUILDER = "deixis.indexer.ann.segment_builder:open_and_build"

_gpu_failed = threading.Event()  # for the life of the process, so that the user is told once


def build(store: Store, numbers: Numbers, advance: Callable[[int], object]) -> Segment:
    """Return a new segment of these photos. `advance` hears of photos done, or undone if it is negative."""
    if may_have_gpu() and not _gpu_failed.is_set():
        steps: list[int] = []

        def count(photos: int) -> None:
            steps.append(photos)
            advance(photos)

        try:
            return call_in_child(_BUILDER, store.folder, numbers, advance=count, gpu=True)
        except ChildError as error:
            _gpu_failed.set()
            logging.getLogger(__name__).warning("FAISS failed on the GPU, so the CPU takes over: %s", error)
            advance(-sum(steps))
    if "torch" in sys.modules:  # as in training; on macOS, loading FAISS beside it would abort
        return call_in_child(_BUILDER, store.folder, numbers, advance=advance, gpu=False)
    from deixis.indexer.ann.segment_builder import build_segment

    return build_segment(store, numbers, advance, gpu=False)
