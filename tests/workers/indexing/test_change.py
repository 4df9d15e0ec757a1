"""An archive that changes between runs."""

import os
import shutil
from functools import partial

import pytest
import standins
from standins import contents, expected, put_photo

from deixis.errors import DeixisError
from deixis.indexer.store.reader import Store
from deixis.indexer.upkeep import source_folders
from deixis.indexer.upkeep.audit import Audit, audit
from deixis.indexer.upkeep.overview import overview
from deixis.workers.indexing.job import forecast


class Archive:
    """Four photos in two folders, indexed."""

    def __init__(self, folder):
        self.root, self.folder = folder / "photos", folder / "index"
        self.a, self.b, self.c, self.d = self.files = [
            put_photo(self.root / name, seed)
            for seed, name in enumerate(["a.png", "b.png", "s/c.png", "s/d.png"])
        ]
        self.index = partial(standins.index, self.root, self.folder)

    def without_model(self, source=None, **options):
        with pytest.MonkeyPatch.context() as patch:
            patch.setenv("STAND_IN", "missing")
            return standins.index(source or self.root, self.folder, **options)

    def holds(self, *files):
        return contents(self.folder) == expected(files)


@pytest.fixture
def archive(tmp_path):
    archive = Archive(tmp_path)
    assert archive.index().added == 4
    yield archive
    assert audit(Store.open(archive.folder)) == Audit([], [])


def counts(summary):
    names = ("added", "reused", "skipped", "removed", "failed", "failed_before", "kept", "pruned")
    return {name: getattr(summary, name) for name in names if getattr(summary, name)}


def test_a_second_run_does_only_what_is_new(archive):
    assert counts(archive.without_model()) == {"skipped": 4}
    new = put_photo(archive.root / "new.png", 9)
    assert counts(archive.index()) == {"added": 1, "skipped": 4}
    assert archive.holds(*archive.files, new)


def test_an_edit_is_seen_even_with_the_same_size_and_modification_time(archive):
    before = archive.a.stat()
    put_photo(archive.a, 9)
    os.utime(archive.a, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert archive.a.stat().st_size == before.st_size
    assert counts(archive.index()) == {"added": 1, "skipped": 3}
    assert archive.holds(*archive.files)


def test_a_deleted_photo_leaves_and_comes_back_without_the_model(archive):
    data = archive.c.read_bytes()
    archive.c.unlink()
    assert counts(archive.without_model()) == {"removed": 1, "skipped": 3}
    assert archive.holds(archive.a, archive.b, archive.d)
    archive.c.write_bytes(data)
    assert counts(archive.without_model()) == {"reused": 1, "skipped": 3}
    assert archive.holds(*archive.files)


def test_renames_moves_and_copies_reuse_features(archive):
    renamed = archive.a.rename(archive.root / os.fsdecode(b"caf\xe9\n.PNG"))
    moved = archive.c.parent.rename(archive.root / "moved")
    copy = archive.root / "copy.png"
    shutil.copy(archive.b, copy)
    summary = archive.without_model()
    assert counts(summary) == {"reused": 4, "skipped": 1, "removed": 3}
    assert summary.photos == 4
    assert archive.holds(renamed, archive.b, copy, moved / "c.png", moved / "d.png")


def test_copies_that_arrive_together_are_computed_once(archive):
    copies = [put_photo(archive.root / f"copy{number}.png", 9) for number in range(6)]
    assert counts(archive.index()) == {"added": 1, "reused": 5, "skipped": 4}
    store = Store.open(archive.folder)
    assert store.photos([store.number_of_path(copies[3])])[0].paths == tuple(map(str, copies))


@pytest.mark.parametrize("state", ["unmounted", "empty"])
def test_a_source_out_of_reach_is_no_deletion(archive, state):
    before, away = contents(archive.folder), archive.root.rename(archive.root.with_name("away"))
    if state == "empty":
        archive.root.mkdir()
    summary = archive.without_model()
    assert counts(summary) == {"kept": 4}
    assert [(place.path, place.whole_source) for place in summary.unavailable] == [(str(archive.root), True)]
    assert Store.open(archive.folder).roots()[0].unavailable
    assert contents(archive.folder) == before
    away.rename(archive.root)
    assert counts(archive.without_model()) == {"skipped": 4}
    assert not Store.open(archive.folder).roots()[0].unavailable


def test_sources_inside_another_are_not_deleted_by_its_scan(archive):
    hidden = put_photo(archive.root / ".hidden" / "e.png", 9)
    standins.index([hidden.parent, archive.c.parent], archive.folder)
    archive.c.unlink()
    archive.d.unlink()
    summary = archive.without_model()
    assert (counts(summary), summary.photos) == ({"skipped": 2, "kept": 2}, 5)
    assert [place.path for place in summary.unavailable] == [str(archive.c.parent)]


def test_a_source_indexed_in_its_new_place_shows_the_new_paths(archive, tmp_path):
    new = archive.root.rename(tmp_path / "sorted later")
    assert counts(archive.without_model(new)) == {"reused": 4}
    store = Store.open(archive.folder)
    assert store.photos([store.number_of_path(archive.a)])[0].path == str(new / "a.png")


def test_a_linked_folder_that_dangles_keeps_its_photos(archive, tmp_path):
    put_photo(tmp_path / "disk" / "e.png", 9)
    (archive.root / "link").symlink_to(tmp_path / "disk")
    assert archive.index().photos == 5
    shutil.rmtree(tmp_path / "disk")
    summary = archive.without_model()
    assert (counts(summary), summary.photos) == ({"skipped": 4, "kept": 1}, 5)


def test_pruning_drops_what_a_dry_run_said_it_would(archive):
    archive.a.unlink()
    archive.index()
    shutil.rmtree(archive.c.parent)
    store = Store.open(archive.folder)
    generation = store.generation()
    plan = forecast(archive.root, archive.folder, prune=True)
    assert (plan.removed, plan.pruned, store.generation()) == (2, 3, generation)
    assert counts(archive.without_model(prune=True)) == {"skipped": 1, "removed": 2, "pruned": 3}
    assert (store.count(), len(store.numbers())) == (1, 1)


def test_a_dry_run_makes_no_index(tmp_path):
    standins.put_photos(tmp_path / "photos", 3)
    plan = forecast(tmp_path / "photos", tmp_path / "index", workers=1)
    assert (plan.to_read, plan.seconds, plan.disk_bytes, plan.rate_measured) == (3, 3, 46_500, False)
    assert not (tmp_path / "index").exists()


def test_excluded_photos_leave_the_results(archive):
    assert counts(archive.without_model(exclude=["s", "B.*"])) == {"skipped": 1, "removed": 3}
    assert archive.holds(archive.a)


def test_part_of_a_source_leaves_the_rest_alone(archive):
    archive.a.unlink()
    archive.c.unlink()
    assert counts(archive.without_model([archive.root / "s", archive.b])) == {"skipped": 2, "removed": 1}
    assert str(archive.a) in contents(archive.folder)


def test_overlapping_sources_count_each_file_once(archive):
    (archive.root / "s" / "notes.txt").write_text("not a photo")
    summary = archive.without_model([archive.root, archive.root / "s", archive.a, f"{archive.root}/"])
    assert (counts(summary), summary.unsupported) == ({"skipped": 4}, {".txt": 1})
    assert overview(Store.open(archive.folder)).unsupported == {".txt": 1}


def test_an_index_inside_its_source_is_not_scanned(tmp_path):
    put_photo(tmp_path / "a.png", 0)
    for _ in range(2):
        summary = standins.index(tmp_path, tmp_path / "index")
        assert (summary.photos, summary.unsupported) == (1, {})


def test_relocating_a_root(archive, tmp_path):
    new = archive.root.rename(tmp_path / "new place")
    with pytest.raises(DeixisError, match="does not hold the photos"):
        source_folders.relocate(archive.folder, str(archive.root), str(tmp_path / "typo"))
    assert source_folders.relocate(archive.folder, str(archive.root), str(new)) == 4
    assert archive.holds(*(new / file.relative_to(archive.root) for file in archive.files))
    assert [root.path for root in Store.open(archive.folder).roots()] == [str(new)]
    assert counts(archive.without_model(new)) == {"skipped": 4}


def test_relocating_onto_indexed_photos_changes_nothing(archive, tmp_path):
    copy = shutil.copytree(archive.root, tmp_path / "copy")
    archive.without_model(copy)
    before = contents(archive.folder)
    with pytest.raises(DeixisError, match="already has photos"):
        source_folders.relocate(archive.folder, str(archive.root), str(copy))
    assert contents(archive.folder) == before


def test_removing_a_source(archive):
    assert source_folders.remove(archive.folder, str(archive.root / "s")) == (2, 0)
    assert archive.holds(archive.a, archive.b)
    with pytest.raises(DeixisError, match="no photos under"):
        source_folders.remove(archive.folder, str(archive.root / "s"))
    assert source_folders.remove(archive.folder, str(archive.root), prune=True) == (2, 4)
    assert (contents(archive.folder), Store.open(archive.folder).roots()) == ({}, [])
    assert all(file.exists() for file in archive.files)
