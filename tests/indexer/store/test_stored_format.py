"""An index costs days, so every later release must open those in `stored/`, one of each format.

A released format's file is never made again. A new format adds one beside it, and a step to the migration.
"""

import gzip
import os
from datetime import date
from pathlib import Path

import numpy as np
import pytest

from deixis.indexer.decoding.decode import decode
from deixis.indexer.store.filters import Filters
from deixis.indexer.store.layout import FORMAT, digest
from deixis.indexer.store.reader import Failure, Store
from deixis.indexer.store.videos import read_spans
from deixis.indexer.upkeep.audit import Audit, audit
from deixis.models.backbone.extractor import Extractor
from deixis.models.heads import Heads
from deixis.models.packing import unpack_levels
from deixis.models.regions import Regions
from deixis.query.engine import Engine
from deixis.workers.check import check
from deixis.workers.indexing.job import index

SAMPLES = Path(__file__).parents[3] / "docs" / "photos"
LONG = os.fsdecode(b"/archive/" + b"long/" * 120 + b"caf\xe9.jpg")


@pytest.fixture(params=range(1, FORMAT + 1))
def version(request):
    return request.param


def unpack(name, folder):
    packed = Path(__file__).with_name("stored") / f"{name}.lmdb.gz"
    (folder / "store.lmdb").write_bytes(gzip.decompress(packed.read_bytes()))
    return folder


@pytest.fixture
def folder(version, tmp_path):
    return unpack(f"format-{version}", tmp_path)


def test_it_is_sound_and_holds_what_it_did(folder, version):
    assert (check(folder).photos, check(folder).corrupt) == (2, [])
    store = Store.open(folder)
    assert [(photo.paths, photo.captured) for photo in store.photos(store.numbers())] == [
        (("/archive/pets/cat.jpg",), date(2019, 6, 30)),
        (("/archive/coffee.jpg", LONG), None),
        ((), None),  # deleted, with its features kept
    ]
    assert store.failures() == [Failure("/archive/empty.jpg", "the file is empty")]
    assert [(root.path, root.unsupported) for root in store.roots()] == [("/archive", {".mov": 2})]
    assert store.matching(Filters(folder="/archive/pets", since=date(2019, 6, 30))).tolist() == [1, 0, 0]
    assert store.lacking_cells().tolist() == [True, version == 1, False]


def test_it_is_searched(folder):
    hit = Engine(folder).search("a spoon right of a cup", 1, min_score=0)[0]
    assert (hit.path, hit.width, hit.height) == ("/archive/coffee.jpg", 600, 400)
    centres = np.reshape([match.box for match in hit.matches], (2, 2, 2)).mean(1)
    assert centres == pytest.approx(np.array([(375, 195), (290, 160)]), abs=40)


def test_its_features_are_reused_and_its_missing_cells_computed(folder, version):
    summary = index([SAMPLES / "rocket.jpg", SAMPLES / "cat.jpg"], folder)
    assert (summary.added, summary.reused, summary.photos) == (0, 2, 3)
    assert summary.cells_added == (2 if version == 1 else 1)


def test_new_features_can_be_compared_with_its_own(folder, version):
    """If this fails, what is stored has changed its meaning, and `RECIPE` must change with it."""
    store = Store.open(folder)
    picture = decode((SAMPLES / "coffee.jpg").read_bytes(), 768)
    extractor = Extractor(store.backbones, Heads(store.backbones.key), "cpu", 2)
    old, new = Regions(store.records([1])), Regions(extractor.extract([picture.pixels], [(600, 400)]))
    assert old.scenes[0] @ new.scenes[0] > 0.98
    same_box = np.abs(new.boxes[0] - old.boxes[0, 0]).sum(1).argmin()
    assert np.corrcoef(old.vectors[0, 0, :-1], new.vectors[0, same_box, :-1])[0, 1] > 0.9
    if version > 1:
        cells = [
            unpack_levels(one.records["cell_codes"], one.records["cell_steps"]).ravel() for one in (old, new)
        ]
        assert np.corrcoef(cells)[0, 1] > 0.8


def test_a_stored_video_keeps_its_moments_and_its_metadata(tmp_path):
    store = Store.open(unpack("format-2-video", tmp_path))
    assert audit(store) == Audit([], [])
    moments = store.photos(store.videos().moments_of(0))
    assert [(one.paths, one.time, one.duration, one.metadata.keywords) for one in moments] == [
        (("/archive/morning.mp4",), time, 90.5, ("breakfast",)) for time in (0, 75.25)
    ]
    assert store.matching(Filters(place="Lisbon", since=date(2021, 7, 4), media="videos")).tolist() == [1, 1]
    assert store.capture_times().tolist() == [date(2021, 7, 4).toordinal() * 86_400 + 37_800] * 2
    assert store.database.read(lambda tables: read_spans(tables, digest(b"unfinished"))) == {(60, 120): []}
