"""A readers-writer lock for the threads of one process."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager


class SharedLock:
    """Is held by any number of threads, or exclusively by one. A thread that waits for that goes first."""

    def __init__(self) -> None:
        self._condition = threading.Condition()
        self._holders = 0
        self._exclusive = False

    @contextmanager
    def held(self, exclusive: bool) -> Iterator[None]:
        with self._condition:
            self._condition.wait_for(lambda: not self._exclusive)
            self._exclusive = exclusive
            self._holders += 1
        try:
            if exclusive:
                with self._condition:
                    self._condition.wait_for(lambda: self._holders == 1)
            yield
        finally:
            with self._condition:
                self._holders -= 1
                self._exclusive &= not exclusive
                self._condition.notify_all()
