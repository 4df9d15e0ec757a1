"""Sets who may use an index. A new one is private to its owner, since it reveals what their folders hold.

Whatever is added to an index later gets the permissions of its store file. An operator who has shared an
index therefore stays in charge of who reads it, whatever the umask and the account of a later command.
"""

import os
from contextlib import suppress
from pathlib import Path

from deixis.drafts import copy_permissions
from deixis.indexer.store.layout import STORE_FILE

_PRIVATE_FILE, _PRIVATE_FOLDER = 0o600, 0o700


def make_private_folder(folder: Path) -> None:
    """Create the folder of a new index, or close an empty one to other accounts."""
    folder.mkdir(_PRIVATE_FOLDER, parents=True, exist_ok=True)
    with suppress(OSError):  # a mounted volume may be another account's; the files in it are still private
        folder.chmod(_PRIVATE_FOLDER)


def create_file(path: Path, index: Path) -> Path:
    """Create an empty file in an index, unless it exists, and return its path."""
    if not path.exists():
        with suppress(FileExistsError):
            path.touch(_PRIVATE_FILE, exist_ok=False)
            inherit_permissions(path, index)
    return path


def create_folder(path: Path, index: Path) -> None:
    """Create a folder in an index, unless it exists."""
    with suppress(FileExistsError):
        path.mkdir(_PRIVATE_FOLDER)
        inherit_permissions(path, index)


def inherit_permissions(path: Path, index: Path) -> None:
    """Give a file the owner, group, mode and ACL of an index's store, and a folder those of the index."""
    store = index / STORE_FILE
    if store.exists():
        descriptor = os.open(path, os.O_RDONLY | os.O_NOFOLLOW)
        try:
            copy_permissions(index if path.is_dir() else store, descriptor)
        finally:
            os.close(descriptor)
    else:
        with suppress(OSError):  # FAT has no permissions
            path.chmod(_PRIVATE_FOLDER if path.is_dir() else _PRIVATE_FILE)
