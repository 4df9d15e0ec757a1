"""Shows progress on standard error: a bar on a terminal, and plain log lines elsewhere."""

import sys
import time
from collections.abc import Collection
from datetime import datetime, timedelta
from typing import Self

from rich import progress
from rich.console import Console
from rich.filesize import decimal

_RATE_SECONDS = 120.0  # long enough for a steady rate, and short enough to follow nodes that join
_LOG_SECONDS = 10.0


class Progress:
    """A context manager that is also a callback: `progress(done, total)`, where the total may be None.

    Nothing is shown until the first call. The stages in `byte_stages` count bytes, and not the unit.
    """

    def __init__(self, label: str, unit: str = "photos", byte_stages: Collection[str] = ()) -> None:
        self._byte_stages = byte_stages
        self._label, self._unit, self._logged = label, unit, time.monotonic()
        self._bar = progress.Progress(
            progress.TextColumn("{task.description}", markup=False),
            progress.BarColumn(),
            progress.RenderableColumn(self),
            console=Console(stderr=True, highlight=False),
            transient=True,
            redirect_stdout=False,
            refresh_per_second=4,
            speed_estimate_period=_RATE_SECONDS,
        )
        self._task = self._bar.add_task(label, total=None)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self._bar.live.stop()

    def __call__(self, done: int, total: int | None = None) -> None:
        self._bar.tasks[0].total = total  # `update` cannot set it back to None
        self._bar.update(self._task, completed=done)
        if sys.stderr.isatty():
            self._bar.start()
        elif time.monotonic() - self._logged >= _LOG_SECONDS:
            self._logged = time.monotonic()
            stamp = datetime.now().astimezone().isoformat(timespec="seconds")
            print(f"{stamp} {self._label}: {self.__rich__()}", file=sys.stderr, flush=True)

    def stage(self, label: str, done: int, total: int | None = None) -> None:
        """Report on a job of several stages. The count starts again whenever the label changes."""
        if label != self._label:
            self._label = label
            self._bar.reset(self._task, description=label)
        self(done, total)

    def __rich__(self) -> str:
        """Return the count, the rate and the time left. The rate is timed from the first result."""
        [task] = self._bar.tasks
        done, total, rate = task.completed, task.total, task.speed
        if not done and total is None:
            return "..."
        in_bytes = self._label in self._byte_stages
        if in_bytes:
            parts = [f"{decimal(int(done))} of {decimal(int(total or 0))}"]
        else:
            parts = [f"{done:,} {self._unit}" if total is None else f"{done:,}/{total:,} {self._unit}"]
        if rate:
            pace = decimal(int(rate)) if in_bytes else f"{rate:,.0f}" if rate >= 100 else f"{rate:.2f}"
            parts.append(f"{pace}/s")
            if total is not None:
                parts.append(f"{timedelta(seconds=round(max(total - done, 0) / rate))} left")
        return ", ".join(parts)
