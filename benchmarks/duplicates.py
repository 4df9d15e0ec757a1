"""How many edited copies join their original, whether different photos are grouped, and what it costs."""

import time
from collections.abc import Iterator
from itertools import cycle
from pathlib import Path

import numpy as np
from PIL import Image

from deixis.indexer.store.reader import Store
from deixis.indexer.store.writer import exists
from deixis.query.duplicates.report import duplicates
from deixis.workers.indexing.job import index

from . import edited_photos
from .archives import DATA, cache, real, sizes, synthetic
from .edited_photos import COPIES, OTHER_PHOTOS, jpeg
from .report import Figure, main

_COPIES, _OTHERS, _PAGES = 180, 20, 3


def measure(work: Path, quick: bool) -> Iterator[Figure]:
    originals = _write_edits(work / "edits")
    if not exists(work / "edited"):
        index(work / "edits", work / "edited")
    stores = [real(work), Store.open(work / "edited")]
    yield from _accuracy(stores, originals)
    rates = []
    for size in sizes(quick):
        cache(store := synthetic(work, size))
        count, began = sum(each.count() for each in (store, *stores)), time.process_time()
        groups = _groups([store, *stores])
        rates.append((time.process_time() - began) / count)
        yield Figure(f"`duplicates`, with {size:,} synthetic photos more", rates[-1] * count, "s of CPU")
        yield Figure("- copies that joined their original", _percent_joined(groups, originals), "%", ">= 95")
    yield Figure("time for each photo, larger against smaller", rates[1] / rates[0], "×", "about 1")


def _accuracy(stores: list[Store], originals: dict[str, str]) -> Iterator[Figure]:
    groups = _groups(stores)
    name = f"of {len(originals)} edited copies among {stores[0].count():,} photos, joined their original"
    yield Figure(name, _percent_joined(groups, originals), "%", ">= 95")
    for edit in COPIES:
        own = {copy: original for copy, original in originals.items() if f"/{edit.__name__}/" in copy}
        yield Figure(f"- {edit.__name__.replace('_', ' ')}", _percent_joined(groups, own), "%")
    mixed = [group for group in groups if len({originals.get(path, path) for path in group}) > 1]
    yield Figure("groups that hold different photos", len(mixed), "", "0")


def _groups(stores: list[Store]) -> list[set[str]]:
    return [set(group.paths) for group in duplicates([store.folder for store in stores])]


def _percent_joined(groups: list[set[str]], originals: dict[str, str]) -> float:
    group_of = {path: group for group in groups for path in group}
    return 100 * np.mean([original in group_of.get(copy, ()) for copy, original in originals.items()])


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
