"""The job that finds damage in an index, and repairs what can be derived again."""

import os
from collections.abc import Callable
from contextlib import closing, suppress
from dataclasses import dataclass
from pathlib import Path

from deixis.errors import DeixisError
from deixis.indexer.ann import segments
from deixis.indexer.store.disks import SharedDiskError
from deixis.indexer.store.edit import Edit
from deixis.indexer.store.environment import DamagedError
from deixis.indexer.store.layout import METADATA_TABLES
from deixis.indexer.store.locks import BusyError
from deixis.indexer.store.reader import Store
from deixis.indexer.store.writer import Writer
from deixis.indexer.upkeep.audit import Audit, audit
from deixis.query.teaching.lexicon import Lexicon
from deixis.workers.runtime.child_pool import ChildHandle


@dataclass(frozen=True)
class Findings:
    photos: int
    corrupt: list[str]  # files whose stored features are damaged
    dropped: bool  # whether those features were dropped, so that the next run computes them again
    faiss: list[str]  # what was wrong with the FAISS files
    rebuilt: bool
    videos: int = 0


def check(
    index: str | os.PathLike[str],
    repair: bool = False,
    rebuild: bool = False,
    progress: Callable[[int, int], object] | None = None,
) -> Findings:
    """Check an index, and raise if its tables or words are damaged. Rebuild bad FAISS files if it can."""
    folder = Path(index).absolute()
    found = _audit_in_child(folder)
    if found.problems:
        raise DamagedError(folder, "; ".join(found.problems))
    Lexicon([folder]).verify()
    store = Store.open(folder)
    damaged = store.photos([*found.corrupt, *found.corrupt_cells])
    corrupt = list(dict.fromkeys(path for photo in damaged for path in photo.paths or [f"({photo.id})"]))
    corrupt += ["(the stored metadata)"] * found.corrupt_metadata
    faiss = segments.verify(store)
    dropping = repair and bool(corrupt)
    rebuilding = (dropping or not corrupt) and (rebuild or bool(faiss or found.corrupt))
    if dropping or rebuilding:
        with Writer.open(folder) as writer:
            if found.corrupt_metadata:
                writer.store.database.write(lambda tables: [tables.clear(name) for name in METADATA_TABLES])
            writer.edit(found.corrupt, Edit.drop)
            writer.edit(found.corrupt_cells, Edit.drop_cells)
            if rebuilding:
                segments.rebuild(store, progress)
    elif not corrupt and os.access(folder, os.W_OK):
        # A writer at work will publish them itself, and a backup on a network disk is only read.
        with suppress(BusyError, SharedDiskError), Writer.open(folder):
            rebuilding = segments.publish(store, progress)
    photos, videos = store.media_counts()
    return Findings(photos, corrupt, dropping, faiss, rebuilding, videos)


class Auditor:
    def audit(self, folder: Path) -> Audit | str:
        try:
            return audit(Store.open(folder))
        except DeixisError as error:
            return str(error)


def _audit_in_child(folder: Path) -> Audit:
    """Audit in a child process, since LMDB trusts its pages and a damaged one can kill its reader."""
    with closing(ChildHandle(Auditor)) as child:
        try:
            found = child.call("audit", folder).result()
        except ChildProcessError as error:
            raise DamagedError(folder, f"reading it crashes ({error})") from error
    if isinstance(found, str):
        raise DeixisError(found)
    return found
