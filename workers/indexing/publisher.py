"""Publishes FAISS files during a long run, since a search has to scan what is not in them."""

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
    """Yield a function to call often, which starts a build when one is due, in a background thread.

    On leaving, the block waits for the build under way, or abandons it if the block failed.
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
