"""One picture in an untidy archive, through the real models: every form of it must give the same answer."""

import csv
import json
import os
from io import BytesIO

import numpy as np
import pytest
import skimage.data
import tifffile
from photofiles import dng, hidden_under_transparency, oriented, save
from PIL import Image
from PIL.ExifTags import Base
from pyarrow import parquet
from standins import add_records

from deixis.indexer.store.reader import Store
from deixis.indexer.store.writer import Writer
from deixis.query.engine import Engine
from deixis.workers.batch import batch
from deixis.workers.indexing.job import index

QUERY = "a helmet right of a woman"
PHOTO = np.array(Image.fromarray(skimage.data.astronaut()).resize((704, 640)))
TRANSPARENT, PHOTO = hidden_under_transparency(PHOTO, rows=16)
GREY = np.asarray(Image.fromarray(PHOTO).convert("L"))
ODD_NAMES = [
    " =two words.jpg",
    "new\nline.JPG",
    "猫 حصان",
    os.fsdecode(b"caf\xe9.png"),
    "long/" * 150 + "a.jpg",
]
TURNED = dict(zip(["plain.jpg", "mirrored.jpg", "upside-down.jpg", *ODD_NAMES], range(1, 9), strict=True))


def sixteen_bit(grey):
    tifffile.imwrite(file := BytesIO(), grey.astype(np.uint16) * 257)
    return file.getvalue()


@pytest.fixture(scope="module")
def archive(tmp_path_factory):
    photos, folder = tmp_path_factory.mktemp("archive"), tmp_path_factory.mktemp("index")
    shot = Image.Exif()
    shot[Base.DateTime] = "2015:06:07 23:59:00"  # the time in the RAW file, which a pair must share
    files = {name: oriented(PHOTO, orientation) for name, orientation in TURNED.items()} | {
        "plain.jpg": save(PHOTO, exif=shot.tobytes()),
        "plain.DNG": dng(PHOTO, preview=PHOTO),
        "lone.dng": dng(PHOTO, preview=PHOTO, orientation=6),
        "phone.heic": oriented(PHOTO, 6, "HEIF", quality=-1, chroma=444),  # lossless
        "cmyk.jpg": save(Image.fromarray(PHOTO).convert("CMYK")),
        "palette.png": save(Image.fromarray(PHOTO).quantize(), "PNG"),
        "transparent.png": TRANSPARENT,
        "grey.jpg": save(GREY),
        "scan.tif": sixteen_bit(GREY),
    }
    for name, data in files.items():
        (photos / name).parent.mkdir(parents=True, exist_ok=True)
        (photos / name).write_bytes(data)
    assert index(photos, folder).failures == []
    return photos, folder


@pytest.fixture(scope="module")
def hits(archive):
    photos, folder = archive
    return {os.path.relpath(hit.path, photos): hit for hit in Engine([folder]).search(QUERY, 50, min_score=0)}


def assert_same_answer(hit, reference):
    assert (hit.width, hit.height) == (704, 640)
    assert hit.score == pytest.approx(reference.score, abs=0.1)
    boxes, expected = ([match.box for match in one.matches] for one in (hit, reference))
    assert len(expected) == 2
    assert np.abs(np.subtract(boxes, expected)).max() <= 20  # 3% of the frame


@pytest.mark.parametrize("name", list(TURNED)[1:], ids=range(2, 9))
def test_every_exif_orientation_gives_the_same_boxes(hits, name):
    assert_same_answer(hits[name], hits["plain.jpg"])


@pytest.mark.parametrize("name", ["lone.dng", "phone.heic", "cmyk.jpg", "palette.png", "transparent.png"])
def test_every_encoding_gives_the_hit_of_a_plain_jpeg(hits, name):
    assert_same_answer(hits[name], hits["plain.jpg"])


def test_a_sixteen_bit_scan_gives_the_hit_of_a_plain_jpeg(hits):
    assert_same_answer(hits["scan.tif"], hits["grey.jpg"])


def test_a_raw_and_jpeg_pair_is_one_hit(hits):
    assert ("plain.DNG" in hits, hits["plain.jpg"].copies, len(hits)) == (False, (), 15)


def test_odd_names_survive_every_output(archive, deixis, tmp_path):
    photos, folder = archive
    (queries := tmp_path / "queries.txt").write_text(QUERY)
    for suffix in ("jsonl", "csv", "parquet"):
        batch(queries, tmp_path / f"hits.{suffix}", folder, k=50, min_score=0)
    printed = deixis(
        "search", QUERY, "--index", folder, "-k", 50, "--min-score", 0, "--format", "jsonl"
    ).stdout
    with (tmp_path / "hits.csv").open(encoding="utf-8-sig", errors="surrogateescape", newline="") as sheet:
        outputs = [
            [json.loads(line)["path"] for line in printed.splitlines()],
            [json.loads(line)["path"] for line in (tmp_path / "hits.jsonl").read_text().splitlines()],
            [row["path"] for row in csv.DictReader(sheet)],
            map(os.fsdecode, parquet.read_table(tmp_path / "hits.parquet")["path_bytes"].to_pylist()),
        ]
    for paths in outputs:
        assert set(paths) >= {str(photos / name) for name in ODD_NAMES}


def test_several_indexes_rank_as_one(archive, photo_index, index_copy):
    other = Store.open(archive[1])
    numbers = other.numbers()
    with Writer.open(index_copy) as writer:
        add_records(writer, [photo.path for photo in other.photos(numbers)], other.records(numbers))
    for query in (QUERY, "a cup, no people"):
        apart, together = (
            {hit.path: hit.score for hit in Engine(folders).search(query, 50, min_score=0)}
            for folders in ([photo_index, archive[1]], [index_copy])
        )
        assert list(apart) == list(together)
        assert apart == pytest.approx(together, abs=1e-4)
