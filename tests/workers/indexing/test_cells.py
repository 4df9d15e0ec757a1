"""Filling in the cells of photos that were indexed without them."""

import json
from dataclasses import dataclass

import pytest
from standins import StandIn, contents, expected, index, put_photo, put_photos

from deixis.indexer.store.edit import Edit
from deixis.indexer.store.reader import Store
from deixis.indexer.store.writer import Writer
from deixis.models.record import REGION_PART
from deixis.workers.check import check
from deixis.workers.indexing.job import forecast


@dataclass(frozen=True)
class NoDetector(StandIn):
    def extract(self, pixels, sizes):
        raise AssertionError("the larger model ran")


@dataclass(frozen=True)
class NoCells(StandIn):
    def extract_cells(self, pixels, sizes):
        raise ArithmeticError("not a number")


@pytest.fixture
def photos(tmp_path):
    return tmp_path / "photos"


@pytest.fixture
def folder(photos, tmp_path):
    """An index of eight photos and a copy, none of which has cells."""
    put_photos(photos, 8)
    put_photo(photos / "copy.png", 0)
    index(photos, tmp_path / "index")
    with Writer.open(tmp_path / "index") as writer:
        writer.edit(range(8), Edit.drop_cells)
    return tmp_path / "index"


def test_the_next_run_adds_them_with_the_smaller_model_alone(photos, folder, deixis):
    assert not any(any(record[REGION_PART.itemsize :]) for record in contents(folder).values())
    assert "missing for 8 photos" in deixis("status", "--index", folder).stdout
    assert "missing cells of 8 photos" in deixis("index", photos, "--index", folder, "--dry-run").stdout
    stages = []
    summary = index(photos, folder, model=NoDetector(), progress=lambda *stage: stages.append(stage))
    assert (summary.cells_added, summary.added, summary.reused, summary.skipped) == (8, 0, 0, 9)
    assert ("Indexing", 8, 8) in stages
    assert contents(folder) == expected(sorted(photos.iterdir()))
    assert json.loads(deixis("status", "--index", folder, "--format", "json").stdout)["without_cells"] == 0
    assert (index(photos, folder).cells_added, check(folder).corrupt) == (0, [])


def test_new_renamed_and_deleted_photos_share_the_run(photos, folder):
    put_photo(photos / "new.png", 100)
    (photos / "001.png").rename(photos / "renamed.png")
    (photos / "002.png").unlink()
    summary = index(photos, folder)
    assert (summary.added, summary.reused, summary.cells_added, summary.removed) == (1, 1, 7, 2)
    assert contents(folder) == expected(sorted(photos.iterdir()))
    assert not Store.open(folder).lacking_cells().any()


def test_a_run_that_is_stopped_goes_on_from_there(photos, folder):
    def interrupt(stage, done, total):
        if stage == "Indexing" and done:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        index(photos, folder, progress=interrupt)
    left = forecast(photos, folder).cells_to_add
    assert 0 < left < 8
    assert index(photos, folder).cells_added == left
    assert contents(folder) == expected(sorted(photos.iterdir()))


def test_a_photo_whose_cells_fail_stays_searchable(photos, folder):
    before = contents(folder)
    summary = index(photos, folder, model=NoCells())
    assert (summary.failed, summary.cells_added, contents(folder)) == (8, 0, before)
    assert "not a number" in summary.failures[0].reason
    assert index(photos, folder).cells_added == 8


def test_damaged_cells_cost_only_themselves(photos, folder):
    index(photos, folder)
    victim = str(photos / "005.png")
    data = bytearray((folder / "store.lmdb").read_bytes())
    cells = contents(folder)[victim][REGION_PART.itemsize :]
    (folder / "store.lmdb").write_bytes(data.replace(cells, cells[::-1]))
    assert check(folder).corrupt == [victim]
    assert check(folder, repair=True).photos == 8
    assert index(photos, folder, model=NoDetector()).cells_added == 1
    assert contents(folder) == expected(sorted(photos.iterdir()))
