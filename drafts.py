"""Replacing a file in one step: the new content goes to a draft, which then takes the file's name."""

import fcntl
import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import lru_cache
from pathlib import Path
from stat import S_IMODE, S_IRWXG
from typing import BinaryIO

_DRAFTS = ".deixis-*.part"
_OPEN_FILES = Path("/proc/self/fd")
_ACL = "system.posix_acl_access"


@contextmanager
def replacing(path: Path, mode: int = 0o666) -> Iterator[BinaryIO]:
    """A file whose content is at `path` once the block ends. After any failure or crash the old one is there.

    It keeps the permissions of the file that it replaces, and a new file has `mode` less the umask. A link
    is written through, and a pipe or a device is written directly. Failures are raised as OSError.
    """
    if path.exists() and not path.is_file():
        with path.open("wb") as stream:
            yield stream
        return
    target = Path(os.path.realpath(path))
    _remove_abandoned_drafts(target.parent)
    draft = target.with_name(_DRAFTS.replace("*", secrets.token_hex(8)))
    replaces = target.exists()
    descriptor = _open_draft(draft, 0o600 if replaces else mode)
    try:
        if replaces:
            copy_permissions(target, descriptor)
        with open(descriptor, "wb", closefd=False) as file:
            yield file
        os.fsync(descriptor)
        if not draft.exists():
            # Given a descriptor, Python calls linkat, which alone can follow this link to the open file.
            os.link(_OPEN_FILES / str(descriptor), draft, src_dir_fd=descriptor)
        draft.replace(target)
    finally:
        os.close(descriptor)
        draft.unlink(missing_ok=True)
    with suppress(OSError):  # the file is in place, even in a folder that cannot be opened or synced
        sync_folder(target.parent)


def sync_folder(folder: Path) -> None:
    """Make the names in a folder survive a power cut."""
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def _open_draft(draft: Path, mode: int) -> int:
    """A descriptor of a new file, locked to show that it is in use.

    Where the system allows it the file has no name yet, so a process that is killed leaves nothing behind.
    """
    if _OPEN_FILES.is_dir():
        with suppress(OSError, AttributeError):
            return _locked(os.open(draft.parent, os.O_TMPFILE | os.O_WRONLY, mode))
    while True:
        descriptor = _locked(os.open(draft, os.O_CREAT | os.O_EXCL | os.O_WRONLY, mode))
        if draft.exists():  # or else another process took it for abandoned, just before it was locked
            return descriptor
        os.close(descriptor)


def _locked(descriptor: int) -> int:
    with suppress(OSError):  # on a file system with no locks, no draft is ever taken for abandoned
        fcntl.flock(descriptor, fcntl.LOCK_EX)
    return descriptor


@lru_cache(64)  # listing the folder again for each of thousands of files would take quadratic time
def _remove_abandoned_drafts(folder: Path) -> None:
    """Delete the drafts that no living process has locked."""
    for draft in folder.glob(_DRAFTS):
        with suppress(OSError), draft.open("r+b") as file:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            draft.unlink()


def copy_permissions(source: Path, descriptor: int) -> None:
    """Let nobody read the open file who cannot read `source`."""
    old = source.stat()
    mode = S_IMODE(old.st_mode)
    try:
        os.fchown(descriptor, old.st_uid if os.geteuid() == 0 else -1, old.st_gid)
    except OSError:
        mode &= ~S_IRWXG  # the group's rights must not pass to another group
    with suppress(OSError, AttributeError):  # an access control list that the folder handed down
        os.removexattr(descriptor, _ACL)
    with suppress(OSError, AttributeError):
        os.setxattr(descriptor, _ACL, os.getxattr(source, _ACL))
    with suppress(OSError):  # FAT has no permissions
        os.fchmod(descriptor, mode)
