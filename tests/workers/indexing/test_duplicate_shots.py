"""RAW files beside their JPEGs, and photo managers' previews beside their originals."""

import numpy as np
import pytest
from photofiles import dng, save
from PIL import Image
from PIL.ExifTags import IFD, Base
from standins import add_records, records_for

from deixis.indexer.sources import locations
from deixis.indexer.store.reader import Store
from deixis.indexer.store.writer import Writer
from deixis.indexer.upkeep import source_folders
from deixis.indexer.upkeep.overview import overview
from deixis.workers.indexing.job import forecast

PIXELS = np.random.default_rng(0).integers(0, 256, (64, 96, 3), np.uint8)
RAW = dng(PIXELS)  # taken at 2015:06:07 23:59:00
PIXEL = "PXL_20150607_235900123"


def developed(taken="2015:06:07 23:59:00", kind="JPEG"):
    exif = Image.Exif()
    exif[Base.DateTime] = "2024:01:01 12:00:00"
    exif.get_ifd(IFD.Exif)[Base.DateTimeOriginal] = taken
    return save(PIXELS, kind, exif=exif.tobytes())


def test_a_raw_file_gives_way_only_to_a_sound_picture_of_the_same_shot(place, monkeypatch):
    twins = {
        "same.JPG": developed(),
        "phone.heic": developed("2015:06:07 23:59:01", "HEIF"),
        f"{PIXEL}.RAW-01.MP.COVER.jpg": developed(),
    }
    others = {"other.jpg": developed("2021:08:24 20:38:57"), "undated.jpg": save(PIXELS)}
    broken = {"cut.jpg": developed()[:300], "empty.jpg": b""}
    alone = ["other.dng", "undated.dng", "cut.dng", "empty.dng", "elsewhere/same.dng"]
    for name, data in (twins | others | broken).items():
        place.put(name, data=data)
    place.put("Same.dng", "phone.dng", f"{PIXEL}.RAW-02.ORIGINAL.dng", *alone, data=RAW)
    summary = place.index()
    assert place.searchable() == sorted([*twins, *others, *alone])
    assert (summary.paired, summary.failed, overview(Store.open(place.folder)).paired) == (3, 2, 3)

    monkeypatch.delattr(locations, "reading")  # a rescan opens no file
    again, plan = place.index(), forecast(place.root, place.folder)
    assert (again.paired, again.skipped, again.removed, plan.paired, plan.to_read) == (3, 10, 0, 3, 0)


def test_a_pair_is_judged_again_when_it_changes(disk):
    disk.put("a.dng", data=RAW)
    disk.index()
    for data, shown in [
        (developed(), ["a.jpg"]),
        (developed()[:300], ["a.dng"]),
        (developed("2021:08:24 20:38:57"), ["a.dng", "a.jpg"]),
    ]:
        disk.put("a.jpg", data=data)
        assert (disk.index().unavailable, disk.searchable()) == ([], shown)


def test_a_photo_that_is_left_out_does_not_return_as_its_raw_file(disk):
    disk.put("a.dng", "b.dng", "c.dng", data=RAW)
    disk.put("a.jpg", "b.jpg", "c.jpg", data=developed())
    disk.index()
    source_folders.remove(disk.folder, disk / "a.jpg")
    disk.index(exclude=["b.jpg"])
    assert disk.searchable() == ["c.jpg"]
    disk.index(exclude=["*.jpg"])
    assert disk.searchable() == ["c.dng"]


ORIGINALS = [
    "Photos Library.photoslibrary/originals/A/a.jpeg",
    "Old.photolibrary/Masters/2012/a.jpg",
    "Lightroom Library.lrlibrary/0a1b/originals/2020/a.jpg",
    "Mobile Downloads.lrdata/0a1b/a.jpg",
    "Work.cocatalog/Originals/2020/a.jpg",
    "client/Previews/cache/thumbs/a.jpg",
]
PREVIEWS = [
    "Photos Library.photoslibrary/resources/derivatives/masters/A/a_4_5005_c.jpeg",
    "Photos Library.photoslibrary/resources/renders/A/a_1_201_a.jpeg",
    "Photos Library.photoslibrary/scopes/syndication/resources/derivatives/a.jpeg",
    "Old.photolibrary/Thumbnails/2012/a.jpg",
    "Pro.aplibrary/Previews/2012/a.jpg",
    "Catalog Previews.lrdata/0/0A1B/0A1B-9f8e_320",
    "Catalog Smart Previews.lrdata/0/0A1B/0A1B.dng",
    "Lightroom Library.lrlibrary/0a1b/previews/a.jpg",
    "Work.cocatalog/Cache/Thumbnails/a.cot",
    "session/CaptureOne/Cache/Proxies/a.cop",
    "appdata_oc1x/preview/1/256-256.jpg",
]


def test_previews_are_skipped_and_leave_an_index_that_holds_them(place):
    place.put(*ORIGINALS, *PREVIEWS)
    place.index()
    assert place.searchable() == sorted(ORIGINALS)
    with Writer.open(place.folder) as writer:
        add_records(writer, [place / name for name in PREVIEWS], records_for(map(str.encode, PREVIEWS)))
    summary = place.index()
    assert (summary.removed, summary.unavailable, place.searchable()) == (11, [], sorted(ORIGINALS))


@pytest.mark.parametrize("name", ["Catalog Previews.lrdata", "#recycle"])
def test_clutter_is_indexed_when_named_alone_but_not_by_a_wildcard(disk, name):
    disk.put("2020/a.png", f"{name}/b.png")
    assert disk.index(disk / name).photos == 1
    disk.index(disk / "2020", disk / name)
    assert disk.searchable() == ["2020/a.png"]
