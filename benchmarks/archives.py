"""The indexes that the benchmarks of scale search. Each is built once and reused from the work folder."""

import os
from collections.abc import Iterator
from datetime import date, timedelta
from pathlib import Path

from deixis.indexer.ann import segments
from deixis.indexer.store.edit import FileResult
from deixis.indexer.store.layout import STORE_FILE, digest
from deixis.indexer.store.reader import Store
from deixis.indexer.store.writer import Writer, exists
from deixis.indexer.upkeep.refresh_categories import refresh
from deixis.models.record import Records
from deixis.workers.indexing.job import index

from .synthetic import Collages

DATA = Path(os.environ.get("DEIXIS_DATA") or Path(__file__).parents[2] / "shared" / "data")
FIRST_DAY = date(2000, 1, 1)
ALBUM = 2000  # photos in a folder, all of one day

_SETS = ("coco-train", "coco-test", "flickr-test")


def sizes(quick: bool) -> tuple[int, int]:
    return (4_000, 20_000) if quick else (100_000, 1_000_000)


def real(work: Path) -> Store:
    """Return an index of the 2,000 full-size photos of the data sets, or of whatever DEIXIS_DATA holds."""
    return _index(work / "real", [DATA / name for name in _SETS if (DATA / name).is_dir()] or [DATA])


def indexed(work: Path, name: str) -> Store:
    """Return an index of one data set."""
    return _index(work / name, [DATA / name])


def _index(folder: Path, sources: list[Path]) -> Store:
    if not exists(folder):
        index(sources, folder)
    refresh(folder)
    return Store.open(folder)


def synthetic(work: Path, photos: int) -> Store:
    """Return an index of this many synthetic photos. A smaller one holds the first photos of a larger one."""
    source = real(work)
    with Writer.open(work / f"synthetic-{photos}", source.backbones, source.heads_version) as writer:
        if writer.store.heads_version != source.heads_version:
            _recategorise(writer, source, photos)
        if writer.store.end() < photos:
            for album, records in _albums(source, writer.store.end(), photos):
                paths = [f"/synthetic/{album // 10}/{album}/{row}.jpg" for row in range(ALBUM)]
                writer.commit(
                    FileResult(path, digest(path.encode()), record.tobytes(), FIRST_DAY + timedelta(album))
                    for path, record in zip(paths, records, strict=True)
                )
        segments.publish(writer.store)
        return writer.store


def cache(store: Store) -> None:
    """Read an index's files into the system's cache, since the baseline also has its vectors in memory."""
    for path in filter(Path.is_file, store.folder.rglob("*")):
        if not path.name.endswith("-lock"):  # closing that file would drop this process's locks on it
            with path.open("rb", buffering=0) as file:
                while file.read(1 << 20):
                    pass


def evict(store: Store) -> None:
    """Drop a store from the system's cache, so that a small one is read from the disk as a large one is."""
    with (store.folder / STORE_FILE).open("rb") as file:
        os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


def _albums(source: Store, start: int, stop: int) -> Iterator[tuple[int, Records]]:
    collages = Collages(source.records(source.numbers()))
    return ((album, collages.make(ALBUM, seed=album)) for album in range(start // ALBUM, stop // ALBUM))


def _recategorise(writer: Writer, source: Store, photos: int) -> None:
    """Update the synthetic regions' categories from the real ones, which is quicker than running heads."""
    for album, records in _albums(source, 0, min(photos, writer.store.end())):
        writer.edit(
            enumerate(records, album * ALBUM), lambda edit, new: edit.set_regions(new[0], new[1].tobytes())
        )
    writer.set_meta("heads", source.heads_version)
