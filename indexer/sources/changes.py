"""Tells which sources have changed, from the operating system's notifications where they can be trusted."""

import os
import time
from collections.abc import Callable, Generator, Sequence
from pathlib import Path

import watchfiles

from deixis.indexer.sources import locations
from deixis.indexer.sources.clutter import holds_previews, is_clutter
from deixis.indexer.sources.exclusions import ExclusionMatcher
from deixis.indexer.sources.mounts import REMOTE_TYPES, mount_point
from deixis.indexer.sources.paths import ancestry, is_within

AWAY = "away"  # the identity of a source that is not there

_QUIET_MS = 1000  # changes are reported once they have paused for this long
_LONGEST_MS = 30_000  # or have gone on for this long


def identity(source: str, mounted: dict[str, str]) -> object:
    """Return a value that changes when a source or a disk in it comes or goes, or None for one to poll."""
    if not locations.is_local(source) or _is_remote(source, mounted):  # before a link on a dead server hangs
        return None
    real = os.path.realpath(source).rstrip("/")
    if _is_remote(real, mounted):
        return None
    try:
        found = Path(source).stat()
    except OSError:
        return AWAY
    return found.st_dev, found.st_ino, sorted(point for point in mounted if is_within(point, real))


def _is_remote(path: str, mounted: dict[str, str]) -> bool:
    own = mount_point(path, mounted)
    return any(
        kind.startswith(REMOTE_TYPES) and (point == own or is_within(point, path))
        for point, kind in mounted.items()
    )


class ChangeListener:
    """Listens to local folders and files from the moment that it is made.

    If the system refuses, as when it has too few watches left, `notify` is told and `failed` is set.
    """

    def __init__(self, sources: Sequence[str], index: Path, notify: Callable[[str], object]) -> None:
        self.failed = False
        self._sources = {
            name.rstrip("/"): path for path in sources for name in (os.path.realpath(path), path)
        }
        self._index = {str(index), os.path.realpath(index)}
        self._notify = notify
        self._batches = self._listen(sources)
        next(self._batches)

    def wait(self, excluded: ExclusionMatcher) -> set[str]:
        """Return the sources that have changed. If none has, this returns after about a second."""
        changed: set[str] = set()
        for path in next(self._batches):
            above = list(ancestry(path))
            if not self._index.isdisjoint(above) or excluded.of_file(path):
                continue
            holders = [name for name in above if name in self._sources]
            changed.update(self._sources[name] for name in holders if not _is_skipped(path, name))
            if not holders:  # it was reached through a link
                changed.update(self._sources.values())
        return changed

    def close(self) -> None:
        self._batches.close()

    def _listen(self, sources: Sequence[str]) -> Generator[list[str]]:
        """Yield the paths that have changed, for ever."""
        while sources and not self.failed:
            started = False
            try:
                for changes in watchfiles.watch(
                    *sources,
                    watch_filter=None,
                    step=_QUIET_MS,
                    debounce=_LONGEST_MS,
                    rust_timeout=_QUIET_MS,
                    yield_on_timeout=True,
                    force_polling=False,
                    ignore_permission_denied=True,
                ):
                    # What changed before listening began, or began again, is unknown.
                    yield [path for _, path in changes] if started else list(self._sources)
                    started = True
            except (OSError, RuntimeError, UnicodeError) as error:
                # Once started, it fails at a file name that is not UTF-8, and can be started again.
                if not started:
                    self.failed = True
                    self._notify(f"Cannot listen for changes, so the sources are polled: {error}")
        while True:
            yield []
            time.sleep(_QUIET_MS / 1000)


def _is_skipped(path: str, source: str) -> bool:
    """Return whether a scan of the source would pass over this path."""
    if holds_previews(path) and not holds_previews(source):
        return True
    return any(name.startswith(".") or is_clutter(name) for name in path[len(source) :].split("/"))
