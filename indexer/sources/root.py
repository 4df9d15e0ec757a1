"""What an index remembers of each folder that was given as a source."""

import json
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field

from deixis.indexer.sources.paths import ancestry
from deixis.indexer.store.transaction import Transaction


@dataclass(frozen=True)
class Root:
    """A folder that was given as a source, and what its last scan found."""

    path: str
    scanned: str = ""  # ISO time
    unavailable: str | None = None  # why it could not be scanned
    unsupported: dict[str, int] = field(default_factory=dict)  # files left out, by extension
    paired: int = 0  # RAW files and Live Photos' clips that are left to a JPEG or HEIC file


def read_roots(tables: Transaction) -> list[Root]:
    return [Root(**json.loads(root)) for _, root in tables.items("roots")]


def unsupported_under(roots: Iterable[Root]) -> dict[str, int]:
    """Return the numbers of files left out, by extension, commonest first."""
    total: Counter[str] = Counter()
    for root in _outermost(roots):
        total.update(root.unsupported)
    return dict(total.most_common())


def paired_under(roots: Iterable[Root]) -> int:
    """Return the number of RAW files and clips that are skipped in favour of a developed file."""
    return sum(root.paired for root in _outermost(roots))


def _outermost(roots: Iterable[Root]) -> list[Root]:
    """Return the scanned roots that lie in no other, whose counts include those of the rest."""
    scanned = {root.path.rstrip("/"): root for root in roots if root.scanned}
    return [root for path, root in scanned.items() if sum(up in scanned for up in ancestry(path)) == 1]
