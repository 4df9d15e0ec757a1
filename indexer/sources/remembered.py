"""The sources that an index remembers from earlier runs."""

import os
from collections.abc import Sequence

from deixis.indexer.sources.locations import stored_path
from deixis.indexer.sources.paths import ancestry
from deixis.indexer.sources.scan import Scan
from deixis.indexer.store.reader import Store
from deixis.indexer.store.transaction import Transaction


def remembered_sources(store: Store, within: Sequence[str] | None = None) -> list[str]:
    """Return the folders, prefixes and single files that were given as sources and not removed since.

    With `within`, return only the sources inside those paths or, where there is none, around them.
    """
    roots = store.roots()
    folders = {root.path.rstrip("/") for root in roots if root.scanned}
    # A source inside another is left to the outer one once it has gone, which can tell that it was deleted.
    sources = {path for path in folders if folders.isdisjoint(_above(path)) or not Scan(path).error}

    def single_files(tables: Transaction) -> set[str]:
        # A root that was never scanned is only the folder of such files. Its other photos were not asked for.
        keys = (
            key for root in roots if not root.scanned for key in tables.files_under(stored_path(root.path))
        )
        paths = (os.fsdecode(tables.path(key)) for key in keys)
        return {path for path in paths if folders.isdisjoint(ancestry(path))}

    sources |= store.database.read(single_files)
    if within is not None:
        sources = _select(sources, {os.fsdecode(stored_path(store.as_stored(path))) for path in within})
    return [path or "/" for path in sorted(sources)]


def _select(sources: set[str], places: set[str]) -> set[str]:
    inside = {path for path in sources if not places.isdisjoint(ancestry(path))}
    around = (sources.intersection(_above(place)) for place in places.difference(*map(ancestry, inside)))
    return inside | {max(paths, key=len) for paths in around if paths}


def _above(path: str) -> list[str]:
    return [folder for folder in ancestry(path) if folder != path]
