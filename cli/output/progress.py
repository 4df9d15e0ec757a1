"""Progress on standard error: a bar on a terminal, and plain log lines elsewhere."""

import sys
import time
from collections import deque
from datetime import datetime, timedelta
from types import TracebackType
from typing import Self

_RATE_WINDOW = 120.0  # seconds: long enough to be steady, short enough to follow nodes that join


class Progress:
    """A context manager that is also a callback: `progress(done, total)`, where the total may be None.

    `stage` begins the count again under another name. Nothing is shown until the first call.
    """

    def __init__(self, label: str, unit: str = "photos", log_every: float = 10.0) -> None:
        self._label, self._unit, self._log_every = label, unit, log_every
        self._samples: deque[tuple[float, int]] = deque()  # when, and how many were done
        self._logged = time.monotonic()
        self._bar = None
        if sys.stderr.isatty():
            from rich import progress
            from rich.console import Console

            self._bar = progress.Progress(
                progress.TextColumn("{task.description}", markup=False),
                progress.BarColumn(),
                progress.TextColumn("{task.fields[figures]}", markup=False),
                console=Console(stderr=True),
                transient=True,
                redirect_stdout=False,
                refresh_per_second=4,
            )

    def __enter__(self) -> Self:
        return self

    def __exit__(
        self, kind: type[BaseException] | None, error: BaseException | None, trace: TracebackType | None
    ) -> None:
        if self._bar:
            self._bar.stop()

    def __call__(self, done: int, total: int | None = None) -> None:
        now = time.monotonic()
        # Timing starts at the first result, so that start-up does not count against the rate.
        if done and (not self._samples or now - self._samples[-1][0] >= 0.25):
            self._samples.append((now, done))
        while len(self._samples) > 2 and now - self._samples[0][0] > _RATE_WINDOW:
            self._samples.popleft()
        if self._bar:
            if not self._bar.tasks:
                self._bar.add_task(self._label, total=total, figures="")
                self._bar.start()
            figures = self._figures(now, done, total)
            self._bar.update(self._bar.task_ids[0], completed=done, total=total, figures=figures)
        elif now - self._logged >= self._log_every:
            self._logged = now
            stamp = datetime.now().astimezone().isoformat(timespec="seconds")
            print(f"{stamp} {self._label}: {self._figures(now, done, total)}", file=sys.stderr, flush=True)

    def stage(self, label: str, done: int, total: int | None = None) -> None:
        """Report on a job of several stages."""
        if label != self._label:
            self._label = label
            self._samples.clear()
            if self._bar and self._bar.tasks:
                self._bar.remove_task(self._bar.task_ids[0])
        self(done, total)

    def _figures(self, now: float, done: int, total: int | None) -> str:
        if not done and total is None:
            return "..."
        parts = [f"{done:,} {self._unit}" if total is None else f"{done:,}/{total:,} {self._unit}"]
        if self._samples and done > self._samples[0][1] and now - self._samples[0][0] >= 1:
            since, before = self._samples[0]
            rate = (done - before) / (now - since)
            parts.append(f"{rate:,.0f}/s" if rate >= 100 else f"{rate:.2f}/s")
            if total is not None:
                parts.append(f"{timedelta(seconds=round(max(total - done, 0) / rate))} left")
        return ", ".join(parts)
