"""What an index remembers of each folder from one scan to the next. A record is a hint, and may be absent."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field

from deixis.indexer.store.transaction import Transaction

_KEY = "folder_records"


@dataclass
class FolderRecord:
    identity: int | None = None  # as in a `Listing`, from when the folder last held its indexed photos
    pairs_digest: str = ""  # of the names, sizes and stamps of the pairs of files that were compared
    same_shot: str = ""  # a "1" or a "0" for each of those pairs
    strays: list[str] = field(default_factory=list)  # files that appeared under it while its disk was away
    strays_on_disk: bool = False  # whether they were on another disk, mounted in its place


def read_folder_records(tables: Transaction) -> dict[str, FolderRecord]:
    """Return the records by the folder's path."""
    stored = json.loads(tables.get("meta", _KEY.encode()) or b"{}")
    return {path: FolderRecord(**fields) for path, fields in stored.items()}


def write_folder_records(tables: Transaction, records: Mapping[str, FolderRecord]) -> None:
    blank = vars(FolderRecord())
    stored = {
        path: {name: value for name, value in vars(record).items() if value != blank[name]}
        for path, record in records.items()
    }
    tables.set_meta(_KEY, stored)
