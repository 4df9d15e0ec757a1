"""How many edited copies join their original, whether different photos are grouped, and what it costs."""

import time
from collections.abc import Iterator
from itertools import cycle
from pathlib import Path

import numpy as np
from PIL import Image

from deixis.indexer.store.writer import exists
from deixis.query.duplicates.report import duplicates
from deixis.workers.indexing.job import index

from . import edited_photos
from .archives import DATA, cache, real, sizes, synthetic
from .edited_photos import COPIES, OTHER_PHOTOS, jpeg
from .report import Figure, main

_COPIES, _OTHERS, _PAGES = 180, 20, 3


def measure(work: Path, quick: bool) -> Iterator[Figure]:
    yield from _accuracy(work)
    seconds = []
    for size in sizes(quick):
        cache(store := synthetic(work, size))
        began = time.perf_counter()
        duplicates(store.folder)
        seconds.append(time.perf_counter() - began)
        yield Figure(f"`duplicates` on {size:,} synthetic photos", seconds[-1], "s")
    small, large = np.divide(seconds, sizes(quick))
    yield Figure("- time for each photo, larger against smaller", large / small, "×", "about 1")


def _accuracy(work: Path) -> Iterator[Figure]:
    originals = _write_edits(work / "edits")
    if not exists(work / "edited"):
        index(work / "edits", work / "edited")
    store = real(work)
    groups = [set(group.paths) for group in duplicates([store.folder, work / "edited"])]
    joined = {
        copy: any({copy, original} <= group for group in groups) for copy, original in originals.items()
    }
    name = f"of {len(joined)} edited copies among {store.count():,} photos, joined their original"
    yield Figure(name, 100 * np.mean([*joined.values()]), "%", ">= 95")
    for edit in COPIES:
        own = [found for copy, found in joined.items() if Path(copy).parent.name == edit.__name__]
        yield Figure(f"- {edit.__name__.replace('_', ' ')}", 100 * np.mean(own), "%")
    mixed = [group for group in groups if len({originals.get(path, path) for path in group}) > 1]
    yield Figure("groups that hold different photos", len(mixed), "", "0")


def _write_edits(folder: Path) -> dict[str, str]:
    """Write copies of test photos, and pictures that are no copies. Return the original of each copy."""
    random, originals = np.random.default_rng(1), {}

    def write(name: str, picture: Image.Image) -> str:
        (path := folder / name).parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(jpeg(picture))
        return str(path)

    photos = sorted((DATA / "coco-test" / "photos").iterdir())
    for edits, some in ((COPIES, photos[:_COPIES]), (OTHER_PHOTOS, photos[_COPIES:][:_OTHERS])):
        for photo, edit in zip(some, cycle(edits)):
            path = write(f"{edit.__name__}/{photo.name}", edit(Image.open(photo).convert("RGB"), random))
            if edits is COPIES:
                originals[path] = str(photo)
    for make in (edited_photos.document, edited_photos.form, edited_photos.blank_frame):
        for number in range(_PAGES):
            write(f"{make.__name__}/{number}.jpg", make(random))
    return originals


if __name__ == "__main__":
    main(measure)
