"""Keeps writers off file systems that other machines share.

A writer spares the pages that readers use by means of locks, and readers see its commits through a memory
map. Neither reaches another machine, or the host of a virtual one. An index on such a file system can still
be read, and a backup can be made there.
"""

import os
from pathlib import Path

from deixis.errors import DeixisError
from deixis.indexer.sources.mounts import remote_type


class SharedDiskError(DeixisError):
    """An index cannot be changed, because it is on a file system that other machines share."""


def shared_type(folder: Path) -> str | None:
    """Return the type of a folder's file system if other machines may use the index, and otherwise None."""
    return None if os.environ.get("DEIXIS_SINGLE_MACHINE") == "1" else remote_type(folder)


def require_local(folder: Path, exists: bool) -> None:
    """Raise SharedDiskError unless an index in the folder can be written safely."""
    if kind := shared_type(folder):
        remedy = "Copy it to a local disk with `deixis backup`" if exists else "Put --index on a local disk"
        raise SharedDiskError(
            f"cannot write an index in {folder}: it is on a network or shared file system ({kind}). "
            f"{remedy}; the photos may be anywhere. "
            "If no other machine will ever open it, set DEIXIS_SINGLE_MACHINE=1."
        )
