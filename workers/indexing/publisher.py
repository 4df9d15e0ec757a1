"""Publishing FAISS files in the course of a long run, since a search has to scan what is not in them."""

import time
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor
from contextlib import contextmanager
from threading import Event

from deixis.indexer.ann import segments
from deixis.indexer.store.reader import Store

INTERVAL = 120  # seconds from the end of one build to the start of the next


@contextmanager
def publishing(store: Store) -> Iterator[Callable[[], None]]:
    """Gives a function to call often. Builds run in a thread, so that no worker waits for one.

    A block that ends well waits for the build under way, and one that fails abandons it.
    """
    abandoned, due = Event(), time.monotonic() + INTERVAL
    build: Future[bool] | None = None

    def stop_if_abandoned(*_: int) -> None:
        if abandoned.is_set():
            raise CancelledError

    def tick() -> None:
        nonlocal build, due
        if build is None and time.monotonic() >= due:
            build = thread.submit(segments.publish, store, stop_if_abandoned)
        elif build and build.done():
            build.result()
            build, due = None, time.monotonic() + INTERVAL

    with ThreadPoolExecutor(1) as thread:
        try:
            yield tick
            if build:
                build.result()
        finally:
            abandoned.set()
