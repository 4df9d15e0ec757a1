"""Kills a private Ray's processes and deletes its folder once the driver has gone, even by `kill -9`.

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
def ray_temp_folder(parent: str) -> Iterator[Path]:
    """Yield a temporary folder. When the block or this process ends, each process using it is killed."""
    folder = os.path.realpath(tempfile.mkdtemp(prefix="deixis-", dir=parent))
    # The cleaner gets a session of its own, to survive a signal to the driver's whole group.
    with subprocess.Popen(
        [sys.executable, "-P", __file__, folder],
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        start_new_session=True,
    ) as cleaner:
        try:
            yield Path(folder)
        finally:
            cleaner.communicate(b"\n")  # a forked child may hold the pipe open, so closing it is not enough


def _clean_up(folder: str) -> None:
    """Kill until none is found, since a process may start another as it dies. Then delete the folder."""
    _kill_all(folder)
    for _ in range(100):
        time.sleep(0.05)
        if not _kill_all(folder):
            break
    shutil.rmtree(folder, ignore_errors=True)


def _kill_all(folder: str) -> bool:
    """Kill this user's processes that have the folder as RAY_TMPDIR, and return whether there were any."""
    found = False
    for process in psutil.process_iter():
        with suppress(psutil.Error):
            if process.uids().real == os.getuid() and process.environ().get("RAY_TMPDIR") == folder:
                process.kill()
                found = True
    return found


if __name__ == "__main__":
    sys.stdin.buffer.read(1)
    _clean_up(sys.argv[1])
