"""Brings an index of an earlier format up to date. Nothing else knows of those formats.

Format 1 had no table of cells, and described its record by a NumPy string in `meta`. Its other tables are
those of format 2, and an absent table reads as empty. So it is read as it stands, even where it cannot be
written, and the first writer converts it in one small transaction that needs no photo.
"""

from deixis.indexer.store.layout import FORMAT, REMNANTS
from deixis.indexer.store.reader import Store
from deixis.indexer.store.transaction import Transaction


def migrate(store: Store) -> None:
    """Convert a store to the current format, atomically. This needs the write lock."""
    if store.meta("format") < FORMAT:
        store.database.write(_from_format_1)


def _from_format_1(tables: Transaction) -> None:
    tables.delete("meta", b"record")
    tables.set_meta(REMNANTS, True)  # it kept no account of what was deleted
    tables.set_meta("format", 2)
