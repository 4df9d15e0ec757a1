"""Keeps an index up to date as its sources change. Between runs it holds no lock and no model."""

import math
import time
from collections.abc import Callable, Generator, Sequence
from contextlib import closing
from pathlib import Path
from threading import Event
from typing import Any

from deixis.errors import DeixisError, UsageError
from deixis.indexer.sources import changes, locations
from deixis.indexer.sources.exclusions import ExclusionMatcher, read_exclusions
from deixis.indexer.sources.locations import Location
from deixis.indexer.sources.mounts import mounts
from deixis.indexer.sources.remembered import remembered_sources
from deixis.indexer.store.locks import BusyError
from deixis.indexer.store.reader import Store
from deixis.workers.indexing import job
from deixis.workers.indexing.summary import Summary

_FIRST_RUN_ONLY = ("exclude", "include", "videos", "retry_failed")
_BUSY_SECONDS = 5  # between tries while another command writes to the index
_RESCAN_SECONDS = 24 * 3600  # for changes that raise no notification, as to the target of a linked file


def watch(
    sources: Location | Sequence[Location] | None,
    index_folder: Location,
    *,
    poll: float = 300,
    settle: float = 2,
    stop: Event | None = None,
    notify: Callable[[str], object] | None = None,
    **options: Any,
) -> Generator[Summary]:
    """Run `index` now and whenever a source changes, and yield each run's summary, until `stop` is set.

    With None for the sources, it follows those that the index remembers, as they are added and removed.
    Sources in S3 or on a network file system are scanned every `poll` seconds. A file is read once it has not
    changed for `settle` seconds. Only the first run's errors are raised: `notify` hears of later ones, and
    the run is tried again. The other options are those of `index`.
    """
    if poll <= 0:
        raise UsageError("the time between polls must be more than 0 seconds")
    folder, stop, notify = Path(index_folder).absolute(), stop or Event(), notify or (lambda _: None)
    named = None if sources is None else [locations.absolute(path) for path in locations.as_strings(sources)]
    options |= {"settle": settle, "notify": notify}
    yield job.index(sources, folder, **options)

    options = {name: value for name, value in options.items() if name not in _FIRST_RUN_ONLY}
    with closing(_Schedule(Store.open(folder), named, poll, notify)) as schedule:
        while not stop.is_set():
            if not (due := schedule.wait()):
                continue
            try:
                # These are not named again, since naming a source that was removed would bring it back.
                summary = job.index(None, folder, within=due, **options)
            except BusyError:
                schedule.postpone(_BUSY_SECONDS)
            except DeixisError as error:
                notify(f"The update failed, and will be tried again in {poll:g} seconds: {error}")
                schedule.postpone(poll)
            else:
                # However busy a folder is with other files, fruitless scans take a fifth of the time at most.
                schedule.finish(due, rest=0 if summary.added else 4 * max(0, summary.seconds - settle))
                yield summary


class _Schedule:
    """Knows when each source is next to be scanned."""

    def __init__(
        self, store: Store, named: list[str] | None, poll: float, notify: Callable[[str], object]
    ) -> None:
        self._store, self._named, self._poll, self._notify = store, named, poll, notify
        self._generation: int | None = None
        self._sources: list[str] = []
        self._excluded = ExclusionMatcher()
        self._identities: dict[str, object] = {}
        self._listener = changes.ChangeListener([], store.folder, notify)
        self._due: dict[str, float] = {}
        self._not_before = -math.inf

    def wait(self) -> list[str]:
        """Return the sources to scan now. If there is none, this returns after about a second."""
        self._follow_sources()
        self._due |= dict.fromkeys(self._listener.wait(self._excluded), -math.inf)
        now = time.monotonic()
        return [path for path, due in self._due.items() if max(due, self._not_before) <= now]

    def postpone(self, seconds: float) -> None:
        self._not_before = time.monotonic() + seconds

    def finish(self, sources: list[str], rest: float) -> None:
        """Note that these sources were scanned, and hold back every scan for `rest` seconds."""
        for path in sources:
            is_polled = self._listener.failed or self._identities[path] is None
            self._due[path] = time.monotonic() + (self._poll if is_polled else _RESCAN_SECONDS)
        self.postpone(rest)

    def close(self) -> None:
        self._listener.close()

    def _follow_sources(self) -> None:
        """Listen afresh if a source was added or removed, or its disk has come or gone."""
        if (generation := self._store.generation()) != self._generation:
            self._generation, self._sources = generation, remembered_sources(self._store, self._named)
            self._excluded = ExclusionMatcher(self._store.database.read(read_exclusions))
        mounted = mounts()
        identities = {path: changes.identity(path, mounted) for path in self._sources}
        if identities == self._identities:
            return
        self._listener.close()
        present = [path for path, identity in identities.items() if identity not in (None, changes.AWAY)]
        self._listener = changes.ChangeListener(present, self._store.folder, self._notify)
        # Local sources are scanned at once, for what changed while nothing was listening.
        next_poll = time.monotonic() + self._poll
        self._due = {
            path: self._due.get(path, next_poll) if identity is None else -math.inf
            for path, identity in identities.items()
        }
        self._identities = identities
