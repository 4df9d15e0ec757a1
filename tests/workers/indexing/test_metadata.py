"""Metadata in an index: keeping it current, filtering by it, and its upkeep."""

import json
import shutil
from dataclasses import dataclass
from datetime import date, datetime

import numpy as np
import pytest
from photofiles import save
from pyarrow.parquet import read_table
from standins import StandIn, index, put_photo
from tagging import region, takeout, xmp

from deixis.errors import UsageError
from deixis.indexer.browsing.catalogue import catalogue, explain_no_match
from deixis.indexer.store import postings
from deixis.indexer.store.filters import Filters
from deixis.indexer.store.layout import METADATA_TABLES, STORE_FILE
from deixis.indexer.store.reader import Store
from deixis.indexer.store.tags import Tags
from deixis.indexer.store.writer import Writer
from deixis.indexer.upkeep.audit import Audit, audit
from deixis.indexer.upkeep.backup import backup
from deixis.indexer.upkeep.export import export
from deixis.indexer.upkeep.source_folders import relocate, remove
from deixis.workers.check import check

PIXELS = np.random.default_rng(0).integers(0, 256, (16, 24, 3), np.uint8)


@dataclass(frozen=True)
class NoModel(StandIn):
    def extract(self, pixels, sizes):
        raise AssertionError("a model ran")

    extract_cells = extract


def names(store, numbers):
    return sorted(photo.paths[0].rpartition("/")[2][0] for photo in store.photos(numbers))


def passing(folder, **filters):
    """The first letters of the photos that pass, in an index that must be sound."""
    store = Store.open(folder)
    assert audit(store) == Audit([], [])
    return "".join(names(store, np.flatnonzero(store.matching(Filters(**filters)))))


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    photos = tmp_path_factory.mktemp("maria") / "photos"
    for seed, (name, width) in enumerate({"a": 24, "b": 8, "Wedding2019/c_cake": 40, "d": 16}.items()):
        put_photo(photos / f"{name}.png", seed, width)
    lisbon = {"exif_GPSLatitude": "38,42.83N", "exif_GPSLongitude": "9,8.0W"}
    face = region("María Silva", 0.25, 0.5, 0.1, 0.2)
    (photos / "a.xmp").write_bytes(
        xmp(["Animals|Dogs", "São João"], extra=face, xmp_Rating=5, tiff_Model="Canon EOS R5", **lisbon)
    )
    (photos / "b.png.xmp").write_bytes(
        xmp(["dogs", "=1+1"], ["Bjørn"], xmp_Rating=3, tiff_Model="Canon EOS R50", photoshop_Country="USA")
    )
    (photos / "d.png.json").write_bytes(takeout(1562265005, description="A birthday cake"))
    assert index(photos, photos.parent / "index").unsupported == {}
    return photos.parent


@pytest.fixture
def archive(original, tmp_path):
    """A copy of the photos and of their index, moved as a user would move them."""
    shutil.copytree(original / "photos", tmp_path / "photos")
    backup(original / "index", tmp_path / "index")
    relocate(tmp_path / "index", str(original / "photos"), str(tmp_path / "photos"))
    return tmp_path / "photos", tmp_path / "index"


@pytest.mark.parametrize(
    ("filters", "expected"),
    [
        ({"keyword": "DOGS"}, "ab"),
        ({"keyword": "animals"}, "a"),
        ({"keyword": "Animals > Dogs"}, "a"),
        ({"keyword": "sao joao, dogs"}, "a"),
        ({"keyword": "dog"}, ""),
        ({"person": "maria"}, "a"),
        ({"person": "bjorn"}, "b"),
        ({"person": "mari"}, ""),
        ({"place": "Lisbon, portugal"}, "a"),
        ({"place": "United States"}, "b"),
        ({"camera": "canon"}, "ab"),
        ({"camera": "EOS R5"}, "a"),
        ({"rating": 3}, "ab"),
        ({"rating": 4, "keyword": "dogs"}, "a"),
        ({"shape": "portrait"}, "b"),
        ({"shape": "horizontal"}, "ac"),
        ({"shape": "panorama"}, "c"),
        ({"shape": "square"}, "d"),
        ({"since": date(2019, 7, 4), "until": date(2019, 7, 4)}, "d"),
    ],
)
def test_filters(original, filters, expected):
    assert passing(original / "index", **filters) == expected


@pytest.mark.parametrize("filters", [{"rating": 6}, {"shape": "round"}])
def test_a_filter_that_cannot_be_meant_is_refused(filters):
    with pytest.raises(UsageError):
        Filters(**filters)


def test_words_values_regions_and_times(original):
    store = Store.open(original / "index")
    tags = Tags(store)
    for text, expected in {
        "CAKE": "cd",
        "birthday cake": "d",
        "wedding 2019": "c",
        "joao": "a",
        "maria": "",
    }.items():
        assert "".join(names(store, tags.with_words(text))) == expected
    assert tags.values("person") == [("Bjørn", "bjorn", 1), ("María Silva", "maria silva", 1)]
    [[face]] = tags.named_regions(tags.with_value("person", "maria silva"))
    assert (face.name, face.box) == ("María Silva", (0.2, 0.4, 0.3, 0.6))
    taken = datetime(2019, 7, 4, 18, 30, 5)
    assert sorted(store.capture_times()) == [0, 0, 0, taken.toordinal() * 86400 + 18 * 3600 + 30 * 60 + 5]


def test_the_overview_the_closest_values_and_the_export(original, deixis, tmp_path):
    folder = original / "index"
    found = json.loads(deixis("status", "--index", folder, "--format", "json").stdout)
    assert (found["years"], found["people"]) == ({"2019": 1}, {"Bjørn": 1, "María Silva": 1})
    # "Dogs" and "dogs" are one keyword, which is spelt as the first photo to be committed has it.
    keywords = {name.replace("dogs", "Dogs"): count for name, count in found["keywords"].items()}
    assert keywords == {"Dogs": 2, "=1+1": 1, "Animals": 1, "São João": 1}
    assert "Lisbon (1)" in deixis("status", "--index", folder).stdout
    empty = deixis("export", "--index", folder, "--out", tmp_path / "none.parquet", "--place", "Lisbn")
    assert 'None has the place "Lisbn". The closest: "Lisbon"' in empty.stderr
    assert explain_no_match([Store.open(folder)], Filters(place="Lisbon")) is None
    export([folder], tmp_path / "a.parquet", filters=Filters(rating=5), vectors=False)
    [row] = read_table(tmp_path / "a.parquet").to_pylist()
    assert (row["town"], row["regions"]) == ("Lisbon", [{"name": "María Silva", "box": [0.2, 0.4, 0.3, 0.6]}])


def test_edits_are_picked_up_with_no_model(place, tmp_path):
    folder = tmp_path / "tagged"
    place.put("a.jpg", data=save(PIXELS, xmp=xmp(["first"])))
    index(place.root, folder)
    [record] = Store.open(folder).records([0])
    place.put("a.jpg", data=save(PIXELS, xmp=xmp(["the second"])))
    assert index(place.root, folder, model=NoModel()).reused == 1
    assert (passing(folder, keyword="first"), passing(folder, keyword="the second")) == ("", "a")
    assert Store.open(folder).records([1]).tobytes() == record.tobytes()
    for keyword in ("third", "the fourth"):
        place.put("a.xmp", data=xmp([keyword], photoshop_DateCreated="1975-06-02T10:00"))
        assert index(f"{place.root}/a.jpg", folder, model=NoModel()).metadata_read == 1
        assert passing(folder, keyword=keyword, until=date(1976, 1, 1)) == "a"
    assert index(place.root, folder, model=NoModel()).metadata_read == 0
    place.delete("a.xmp")
    index(place.root, folder, model=NoModel(), prune=True)
    assert (passing(folder, keyword="the second"), passing(folder, until=date(1976, 1, 1))) == ("a", "")
    place.put("a.jpg", data=save(255 - PIXELS, xmp=xmp(["the second"])))
    assert index(place.root, folder).added == 1


def test_copies_keep_each_others_tags(archive):
    photos, folder = archive
    shutil.copy(photos / "a.png", photos / "a2.png")
    (photos / "a2.xmp").write_bytes(xmp(["copied", "dogs"], xmp_Rating=1))
    index(photos, folder, model=NoModel())
    assert passing(folder, keyword="copied, animals", rating=5) == "a"
    (photos / "a.png").unlink()
    index(photos, folder, model=NoModel())
    assert [passing(folder, keyword=keyword) for keyword in ("copied", "dogs", "animals")] == ["a", "ab", ""]


def test_photos_indexed_without_metadata_get_it_with_no_model(archive):
    photos, folder = archive
    index(photos, folder)
    with Writer.open(folder) as writer:
        tables = (*METADATA_TABLES, "pixels", "pixel_hashes")
        writer.store.database.write(lambda transaction: [transaction.clear(table) for table in tables])
    assert passing(folder, shape="vertical") == "b"
    assert "4 of the files is yet to be read" in explain_no_match([Store.open(folder)], Filters(rating=1))
    summary = index(photos, folder, model=NoModel())
    assert (summary.metadata_read, summary.failed, passing(folder, keyword="dogs")) == (4, 0, "ab")
    (photos / "a.png").write_bytes((photos / "a.png").read_bytes() + b"appended")
    assert index(photos, folder, model=NoModel()).failed == 0


def test_pruning_erases_a_photos_tags(archive):
    photos, folder = archive
    assert b"silva" in (folder / STORE_FILE).read_bytes().lower()
    remove(folder, str(photos / "a.png"), prune=True)
    stored = (folder / STORE_FILE).read_bytes().lower()
    assert not any(text in stored for text in (b"silva", b"lisbon", b"38.71", b"animals"))
    assert passing(folder, keyword="dogs") == "b"
    assert catalogue([Store.open(folder)]).people == {"Bjørn": 1}


@pytest.mark.parametrize("table", METADATA_TABLES)
@pytest.mark.parametrize("lost", [False, True])
def test_damaged_metadata_is_found_and_read_again(archive, table, lost):
    photos, folder = archive

    def damage(tables):
        key, value = next(tables.items(table))
        tables.put(table, key, bytes([value[0] ^ 1]) + value[1:])
        if lost:
            tables.delete(table, key)

    with Writer.open(folder) as writer:
        writer.store.database.write(damage)
    assert check(folder, repair=True).corrupt == ["(the stored metadata)"]
    index(photos, folder, model=NoModel())
    assert passing(folder, keyword="dogs") == "ab"


def test_a_term_spans_blocks(archive):
    photos, folder = archive
    with Writer.open(folder) as writer:
        writer.set_meta("next_number", 3 * postings.BLOCK - 1)
    for seed, name in enumerate("ef", 10):
        put_photo(photos / f"{name}.png", seed)
        (photos / f"{name}.xmp").write_bytes(xmp(["dogs"]))
    index(photos, folder)
    assert passing(folder, keyword="dogs") == "abef"
