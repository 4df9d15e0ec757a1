"""Clearing away a private Ray once its driver has gone, even by `kill -9`.

Ray's two agents would otherwise outlive the driver by a minute, and its folder of logs for ever.
"""

import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil


@contextmanager
def swept_folder(parent: str) -> Iterator[Path]:
    """A temporary folder. When the block or this process ends, so does all that has it as RAY_TMPDIR."""
    folder = os.path.realpath(tempfile.mkdtemp(prefix="deixis-", dir=parent))
    # In a session of its own, so that it survives a signal to the driver's whole group.
    with subprocess.Popen(
        [sys.executable, "-P", __file__, folder],
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        start_new_session=True,
    ) as janitor:
        try:
            yield Path(folder)
        finally:
            janitor.communicate(b"\n")  # a forked child may hold the pipe open, so closing it is not enough


def _sweep(folder: str) -> None:
    """Until a later look finds nothing, since a process may start another just before it is killed."""
    _kill_all(folder)
    for _ in range(100):
        time.sleep(0.05)
        if not _kill_all(folder):
            break
    shutil.rmtree(folder, ignore_errors=True)


def _kill_all(folder: str) -> bool:
    found = False
    for process in psutil.process_iter():
        with suppress(psutil.Error):
            if process.uids().real == os.getuid() and process.environ().get("RAY_TMPDIR") == folder:
                process.kill()
                found = True
    return found


if __name__ == "__main__":
    sys.stdin.buffer.read(1)
    _sweep(sys.argv[1])
