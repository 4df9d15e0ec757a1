"""The types that local disks and object stores share: a folder's listing, a file to read, and an error."""

from dataclasses import dataclass, field
from typing import NamedTuple

from deixis.errors import DeixisError
from deixis.indexer.metadata.fields import Metadata
from deixis.indexer.sources.sidecars import Sidecars

# Identities of folders that have no inode number of their own to go by.
MOUNT_POINT = -1
PREFIX = -2  # of an object store, where nothing is mounted

S3_REQUESTS = 16  # a scan makes this many at once, to hide the round trips


@dataclass(frozen=True)
class Listing:
    """One folder's files. A file's stamp is a 63-bit number that changes whenever the file does."""

    folder: str  # relative to the root: empty, or ending in "/"
    files: dict[str, tuple[int, int]] = field(default_factory=dict)  # name: (size, stamp)
    unreadable: dict[str, str] = field(default_factory=dict)  # name, or "" for the folder itself: cause
    links: set[str] = field(default_factory=set)  # the files that are symbolic links
    identity: int | None = None  # inode number, MOUNT_POINT or PREFIX; None if the folder was not entered


class PendingFile(NamedTuple):
    """A file to read."""

    path: str
    size: int
    stamp: int
    indexed: bool  # it is searchable now, at this same size
    unchanged: bool = False  # it is read only for its metadata, or because its photo lacks cells
    sidecars: Sidecars = Sidecars()
    metadata: Metadata | None = None  # once a worker has read it


class SourceError(DeixisError):
    """A file cannot be read or written."""

    def __init__(self, path: str, reason: str, missing: bool = False) -> None:
        super().__init__(path, reason, missing)  # so that it survives pickling between processes
        self.path, self.reason, self.missing = path, reason, missing

    def __str__(self) -> str:
        return f"{self.path}: {self.reason}"
