"""Applies new heads to an index, by computing the stored categories again from the stored vectors."""

import os
from collections.abc import Callable

from deixis.indexer.store.writer import Writer
from deixis.models.heads import Heads

_CHUNK = 256


def refresh(folder: str | os.PathLike[str], progress: Callable[[int, int], object] | None = None) -> None:
    """Bring an index in line with the heads that it now has. No photo is read."""
    with Writer.open(folder) as writer:
        refresh_categories(writer, Heads.for_index(writer.store.folder, writer.store.backbones), progress)


def refresh_categories(
    writer: Writer, heads: Heads, progress: Callable[[int, int], object] | None = None
) -> None:
    """Recompute the categories if the heads have changed. An interrupted refresh is redone in full."""
    store = writer.store
    if store.heads_version == heads.version:
        return
    writer.set_meta("heads", "")  # matches no heads until the refresh has finished
    numbers = store.numbers()
    for start in range(0, len(numbers), _CHUNK):
        chunk = numbers[start : start + _CHUNK]
        records = store.records(chunk, cells=False)
        heads.categorise(records)
        changes = zip(chunk.tolist(), (record.tobytes() for record in records), strict=True)
        writer.edit(changes, lambda edit, change: edit.set_regions(*change))
        if progress:
            progress(start + len(chunk), len(numbers))
    writer.set_meta("heads", heads.version)
