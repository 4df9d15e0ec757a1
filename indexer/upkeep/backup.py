"""Copying an index as it stands at one moment, while a writer goes on."""

import os
import shutil
from collections.abc import Callable
from pathlib import Path

from deixis.indexer.ann import segments
from deixis.indexer.sources import locations
from deixis.indexer.store.layout import DRAFT_FILE, STORE_FILE
from deixis.indexer.store.reader import Store
from deixis.indexer.store.writer import Writer, require_unused, write_lock
from deixis.indexer.upkeep.refresh_categories import refresh_categories
from deixis.models.heads import Heads


def backup(
    index: str | os.PathLike[str],
    destination: str | os.PathLike[str],
    progress: Callable[[int, int], object] | None = None,
) -> Store:
    """Make a new or empty folder into a copy that is ready to search. One cut short is never a bad index."""
    store, target = Store.open(index), Path(destination).absolute()
    require_unused(target)
    draft, heads = target / DRAFT_FILE, store.folder / "heads"
    with write_lock(target), locations.reported(str(target)):
        try:
            draft.unlink(missing_ok=True)
            store.database.copy(draft)
            with draft.open("rb") as file:
                os.fsync(file)
            if heads.is_dir():
                shutil.copytree(heads, target / heads.name)
            draft.rename(target / STORE_FILE)
        except BaseException:
            draft.unlink(missing_ok=True)
            shutil.rmtree(target / heads.name, ignore_errors=True)
            raise
    # What is derived may have changed under the copy, so it is derived again from what was copied.
    with Writer.open(target) as writer:
        refresh_categories(writer, Heads.for_index(target, store.backbones), progress)
        segments.publish(writer.store, progress)
        return writer.store
