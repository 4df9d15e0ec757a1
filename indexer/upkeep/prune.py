"""Drops the features that no file refers to. Until then, a photo that comes back costs nothing."""

from collections import Counter
from collections.abc import Iterable

from deixis.indexer.store.edit import Edit
from deixis.indexer.store.layout import FAILED, FILE, ID
from deixis.indexer.store.reader import Store
from deixis.indexer.store.transaction import Transaction
from deixis.indexer.store.writer import Writer


def prune_features(writer: Writer) -> int:
    """Drop the features of photos that have left the results, and return how many photos they were."""
    numbers = writer.store.numbers()
    orphans = numbers[~writer.store.live()[numbers]]
    writer.edit(map(int, orphans), Edit.drop)
    return len(orphans)


def count_prunable(store: Store, leaving: Iterable[bytes] = ()) -> int:
    """Return how many photos no file would hold, once the files with the `leaving` keys are removed."""

    def count(tables: Transaction) -> int:
        lost = Counter(FILE.unpack_from(tables.require("files", key))[2] for key in leaving)
        del lost[FAILED]
        orphaned = sum(len(list(tables.items("paths", ID.pack(number)))) == n for number, n in lost.items())
        return tables.count("photos") - tables.meta("live") + orphaned

    return store.database.read(count)
