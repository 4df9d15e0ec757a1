"""What an index holds, in figures that are read without a walk over its photos."""

from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from deixis.indexer.browsing.catalogue import Catalogue, catalogue
from deixis.indexer.sources.exclusions import Exclusion, read_exclusions
from deixis.indexer.sources.root import Root, paired_under, unsupported_under
from deixis.indexer.store.reader import Failure, Store
from deixis.indexer.store.videos import count_unfinished, file_counts
from deixis.indexer.upkeep.own_heads import HeadsInUse, heads_in_use
from deixis.indexer.upkeep.prune import count_prunable


@dataclass(frozen=True)
class Overview(Catalogue):
    index: str
    photos: int  # searchable now; exact copies count once
    videos: int  # likewise
    files: int  # the files that hold those photos and videos
    video_files: int  # of those
    unfinished_videos: int  # of which an interrupted run has stored a part; they are not searchable
    prunable: int  # photos and videos that have gone, whose features are kept in case they come back
    prunable_videos: int  # of those
    without_cells: int  # searchable photos whose cells are yet to be computed
    disk_bytes: int
    models: str
    heads: HeadsInUse
    sources: list[Root]
    excluded: list[Exclusion]
    paired: int  # RAW files and Live Photos' clips that are left to a JPEG or HEIC file
    unsupported: dict[str, int]  # files left out, by extension
    failed: list[Failure]


def overview(store: Store) -> Overview:
    roots, video_files = store.roots(), store.database.read(file_counts)
    return Overview(
        **vars(catalogue([store])),
        index=str(store.folder),
        **store.media_counts()._asdict(),
        video_files=sum(video_files),
        unfinished_videos=store.database.read(count_unfinished),
        files=store.database.read(lambda tables: tables.count("paths")),
        prunable=count_prunable(store),
        prunable_videos=video_files.count(0),
        without_cells=int(store.lacking_cells().sum()),
        disk_bytes=disk_bytes(store.folder),
        models=str(store.backbones),
        heads=heads_in_use(store),
        sources=roots,
        excluded=store.database.read(read_exclusions),
        paired=paired_under(roots),
        unsupported=unsupported_under(roots),
        failed=store.failures(),
    )


def disk_bytes(folder: Path) -> int:
    total = 0
    for path in folder.rglob("*"):
        with suppress(FileNotFoundError):  # a writer replaces the FAISS files
            total += path.stat().st_size if path.is_file() else 0
    return total
