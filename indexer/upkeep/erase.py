"""Erases from an index's files the traces of the names and features that were deleted from it."""

import shutil
from collections.abc import Callable

from deixis.errors import DeixisError
from deixis.indexer.ann import segments
from deixis.indexer.store.database import drafting
from deixis.indexer.store.layout import REMNANTS, TABLES
from deixis.indexer.store.writer import Writer


def erase_remnants(writer: Writer, progress: Callable[[int, int], object] | None = None) -> None:
    """Write the store anew, and the FAISS files that hold pruned photos, if anything has been deleted.

    Readers go on meanwhile, and move to the new files by themselves. If this is cut short the index is
    whole, and the next call does what is left.
    """
    store = writer.store
    if not store.meta(REMNANTS):
        return
    segments.drop_pruned(store, progress)
    needed = store.database.read(lambda tables: sum(map(tables.size, TABLES)))
    if shutil.disk_usage(store.folder).free < needed:
        raise DeixisError(
            f"the photos are pruned, but erasing their traces from {store.folder} takes "
            f"{needed / 1e6:,.0f} MB of free space for a while. Make room, and run the command again."
        )
    with drafting(store.folder) as draft:
        store.database.copy_to(draft, progress)
