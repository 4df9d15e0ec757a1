"""A typed path finds a stored one whose accents are encoded in the other way."""

import unicodedata

import numpy as np
import pytest
from standins import add_records, contents, index, put_photos, records_for

from deixis.indexer.store.filters import Filters
from deixis.indexer.store.writer import Writer
from deixis.indexer.upkeep.source_folders import relocate, remove
from deixis.models.backbone.checkpoints import Backbones

LONG = "long/" * 100


def composed(text):
    return unicodedata.normalize("NFC", text)


def decomposed(text):
    return unicodedata.normalize("NFD", text)


PATHS = [
    composed("/jürgen/München/a.jpg"),
    composed("/jürgen/") + decomposed("München/Süd/café.jpg"),
    decomposed("/jürgen/München 2/a.jpg"),
    decomposed("/jürgen/Munchen/a.jpg"),
    decomposed("/jürgen/서울/a.jpg"),
    decomposed(f"/{LONG}Köln/a.jpg"),
    f"/{LONG}Kiel/a.jpg",
    decomposed("s3://bucket/Århus/a.jpg"),
]


@pytest.fixture
def store(tmp_path):
    with Writer.open(tmp_path, Backbones.choose()) as writer:
        add_records(writer, PATHS, records_for(map(str.encode, PATHS)))
        return writer.store


@pytest.mark.parametrize("typed", [composed, decomposed])
@pytest.mark.parametrize(
    ("folder", "numbers"),
    [
        ("/jürgen", [0, 1, 2, 3, 4]),
        ("/jürgen/München", [0, 1]),
        ("/jürgen/München/Süd", [1]),
        ("/jürgen/Mün", []),
        ("/jürgen/서울", [4]),
        pytest.param(f"/{LONG}Köln", [5], id="long"),
        ("s3://bucket/Århus", [7]),
    ],
)
def test_a_folder_filter(store, typed, folder, numbers):
    assert np.flatnonzero(store.matching(Filters(folder=typed(folder)))).tolist() == numbers


@pytest.mark.parametrize("typed", [composed, decomposed])
def test_a_photo_by_its_path(store, typed):
    assert store.number_of_path(typed(PATHS[1])) == 1
    assert store.number_of_path(typed("/jürgen/München/Süd/thé.jpg")) is None


@pytest.mark.parametrize("typed", [composed, decomposed])
def test_remove_takes_every_form(store, typed):
    assert remove(store.folder, typed("/jürgen/München")) == (2, 0)


@pytest.mark.parametrize(("stored", "typed"), [(composed, decomposed), (decomposed, composed)])
def test_a_source_is_updated_and_relocated(tmp_path, stored, typed):
    photos, folder = tmp_path / stored("München"), tmp_path / "index"
    put_photos(photos, 2)
    index(photos, folder)
    assert index(tmp_path / typed("München"), folder).skipped == 2
    moved = photos.rename(tmp_path / "Munich")
    assert relocate(folder, str(tmp_path / typed("München")), str(moved)) == 2
    assert sorted(contents(folder)) == sorted(map(str, moved.iterdir()))
