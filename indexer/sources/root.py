"""What an index remembers of each folder that was given as a source."""

import json
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field

from deixis.indexer.sources.locations import stored_path
from deixis.indexer.store.layout import within
from deixis.indexer.store.transaction import Transaction


@dataclass(frozen=True)
class Root:
    """A folder that was given as a source, and what its last scan found."""

    path: str
    scanned: str = ""  # ISO time
    unavailable: str | None = None  # why it could not be scanned
    unsupported: dict[str, int] = field(default_factory=dict)  # files left out, by extension


def read_roots(tables: Transaction) -> list[Root]:
    return [Root(**json.loads(root)) for _, root in tables.items("roots")]


def unsupported_under(roots: Iterable[Root]) -> dict[str, int]:
    """Files left out, by extension, commonest first. A root inside another has been counted with it."""
    scanned = {stored_path(root.path): root for root in roots if root.scanned}
    total: Counter[str] = Counter()
    for path, root in scanned.items():
        if not any(within(path, other) for other in scanned if other != path):
            total.update(root.unsupported)
    return dict(total.most_common())
