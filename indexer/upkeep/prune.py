"""Drops the features that no file refers to. Until then, a photo that comes back costs nothing."""

from collections import Counter
from collections.abc import Iterable

from deixis.indexer.store.edit import Edit
from deixis.indexer.store.layout import FAILED, FILE, ID
from deixis.indexer.store.reader import Store
from deixis.indexer.store.transaction import Transaction
from deixis.indexer.store.writer import Writer


def prune_features(writer: Writer) -> int:
    """Drop the features of the photos and videos that have left the results, and return their count.

    What is stored of unfinished videos goes too, since nothing tells whether their files are still there.
    """
    count, numbers = count_prunable(writer.store), writer.store.numbers()
    writer.edit(map(int, numbers[~writer.store.live()[numbers]]), Edit.drop)
    if writer.store.database.read(lambda tables: tables.count("spans")):  # of videos with no moment yet
        writer.store.database.write(lambda tables: tables.clear("spans"))
    return count


def count_prunable(store: Store, leaving: Iterable[bytes] = ()) -> int:
    """Return how many photos and videos no file would hold, once those with the `leaving` keys are gone."""

    def count(tables: Transaction) -> int:
        lost = Counter(FILE.unpack_from(tables.require("files", key))[2] for key in leaving)
        del lost[FAILED]
        orphaned = sum(len(list(tables.items("paths", ID.pack(number)))) == n for number, n in lost.items())
        stored = tables.count("photos") - tables.count("moments") + tables.count("videos")
        return stored - tables.meta("live") + orphaned

    return store.database.read(count)
