"""Copies an index as it stands at one moment, while a writer goes on."""

import os
import shutil
from collections.abc import Callable
from pathlib import Path

from deixis.indexer.ann import segments
from deixis.indexer.sources import locations
from deixis.indexer.store.database import drafting
from deixis.indexer.store.layout import WORDS_FOLDER
from deixis.indexer.store.locks import write_lock
from deixis.indexer.store.permissions import inherit_permissions
from deixis.indexer.store.reader import Store
from deixis.indexer.store.writer import Writer, exists, require_unused
from deixis.indexer.upkeep.refresh_categories import refresh_categories
from deixis.models.heads import Heads


def backup(
    index: str | os.PathLike[str],
    destination: str | os.PathLike[str],
    progress: Callable[[int, int], object] | None = None,
) -> Store:
    """Make a new or empty folder into a copy that is ready to search, and return it.

    Only its owner can read the copy, which holds nothing pruned. An interrupted copy is never a bad index.
    """
    store, target = Store.open(index), Path(destination).absolute()
    require_unused(target)
    learned = Heads.path_in(store.folder).parent.name, WORDS_FOLDER
    with write_lock(target, new=True), locations.reported(str(target)):
        try:
            with drafting(target) as draft:
                store.database.copy_to(draft, progress)
                for name in (name for name in learned if (store.folder / name).is_dir()):
                    copy = shutil.copytree(store.folder / name, target / name)
                    for path in (copy, *copy.rglob("*")):
                        inherit_permissions(path, target)
        except BaseException:
            if not exists(target):
                for name in learned:
                    shutil.rmtree(target / name, ignore_errors=True)
            raise
    # What is derived may have changed under the copy, so it is derived again from what was copied.
    with Writer.open(target, any_disk=True) as writer:
        refresh_categories(writer, Heads.for_index(target, store.backbones), progress)
        segments.publish(writer.store, progress)
        return writer.store
