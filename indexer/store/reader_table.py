"""LMDB's lock file, which holds its table of readers and must be that of the store file beside it.

Two files cannot be renamed in one step. So a draft takes the store's place first, and its lock file second.
A draft's lock file without its draft therefore means that the writer was killed in between, and whoever uses
the table next does the second step. Both functions need the commit lock.
"""

import os
from pathlib import Path

from deixis.indexer.store.layout import DRAFT_FILE, DRAFT_LOCK, STORE_LOCK
from deixis.indexer.store.permissions import create_file

MAX_READERS = 1024
_SLOT_BYTES = 64


def finish_replacement(folder: Path) -> None:
    """Put a new store's lock file in place, unless that has been done."""
    if (folder / DRAFT_LOCK).exists() and not (folder / DRAFT_FILE).exists():
        (folder / DRAFT_LOCK).replace(folder / STORE_LOCK)


def prepare(folder: Path) -> None:
    """Make the lock file ready for LMDB. Call it only while this process is not using the table.

    LMDB would map it as a sparse file, which on a full disk kills the process with SIGBUS.
    """
    finish_replacement(folder)
    with create_file(folder / STORE_LOCK, folder).open("r+b") as file:
        if hasattr(os, "posix_fallocate"):
            os.posix_fallocate(file.fileno(), 0, _SLOT_BYTES * (MAX_READERS + 2))
