"""Copies of a photo are grouped, and photos that only look alike are not."""

import json
import shutil
from datetime import date

import numpy as np
import pytest
import skimage.data
import standins
from PIL import Image

from benchmarks import edited_photos
from deixis.indexer.store.filters import Filters
from deixis.indexer.store.reader import Store
from deixis.indexer.store.writer import Writer
from deixis.models.packing import set_cells
from deixis.models.record import CELL_PART
from deixis.query.duplicates.neighbours import earlier_neighbours
from deixis.query.duplicates.report import duplicates
from deixis.query.duplicates.signatures import BITS
from deixis.workers.indexing.job import index

ASTRONAUTS = ["astronaut.png", *(f"{edit.__name__}.jpg" for edit in edited_photos.COPIES)]


@pytest.fixture(scope="module")
def edited(photos, tmp_path_factory):
    """The folder of an index of copies of the astronaut, and of pictures that are nobody's copies."""
    folder, random = tmp_path_factory.mktemp("edited"), np.random.default_rng(0)
    astronaut = Image.open(photos / "astronaut.png")
    pictures = {
        edit.__name__: edit(astronaut, random) for edit in edited_photos.COPIES + edited_photos.OTHER_PHOTOS
    }
    for make in (edited_photos.form, edited_photos.blank_frame):
        pictures |= {f"{make.__name__}{number}": make(random) for number in range(2)}
    pictures["other_eye"] = Image.fromarray(skimage.data.stereo_motorcycle()[1])
    for name, picture in pictures.items():
        (folder / f"{name}.jpg").write_bytes(edited_photos.jpeg(picture))
    shutil.copy(photos / "rocket.jpg", folder / "rocket_again.jpg")
    (folder / "link.png").symlink_to(photos / "coffee.png")
    index(folder, folder / "index")
    return folder / "index"


def names(paths):
    return [path.rpartition("/")[2] for path in paths]


def rewritten(folder, indexes, change=lambda records: None, captured=None):
    """Return an index of the astronaut and its smaller copy, with their records changed."""
    stores = [Store.open(each) for each in indexes]
    records = np.concatenate(
        [
            store.records([number])
            for store in stores
            for number in store.numbers()
            if names(store.photos([number])[0].paths)[0] in ASTRONAUTS[:2]
        ]
    )
    change(records)
    with Writer.open(folder, stores[0].backbones) as writer:
        standins.add_records(writer, ["/large.png", "/small.jpg"], records, captured=captured)
    return folder


def test_the_command_groups_copies_and_nothing_else(deixis, photo_index, edited):
    output = deixis("duplicates", "--index", edited, "--index", photo_index, "--format", "jsonl").stdout
    exact, near = sorted((names(json.loads(line)["paths"]) for line in output.splitlines()), key=len)
    assert sorted(exact) == ["rocket.jpg", "rocket_again.jpg"]
    assert sorted(near) == sorted(ASTRONAUTS)
    assert near[0] == "astronaut.png" and set(near[-2:]) == {"resized.jpg", "all_at_once.jpg"}


def test_filters_choose_the_photos_that_are_compared(photos, photo_index, edited):
    groups = duplicates([photo_index, edited], filters=Filters(folder=str(photos)))
    assert [sorted(names(group.paths)) for group in groups] == [["rocket.jpg", "rocket_again.jpg"]]


def test_photos_without_cells_are_grouped_by_their_regions(photo_index, edited, tmp_path):
    folder = rewritten(tmp_path, [photo_index, edited], lambda each: set_cells(each, np.zeros(2, CELL_PART)))
    assert [group.paths for group in duplicates(folder)] == [("/large.png", "/small.jpg")]


@pytest.mark.parametrize(("other", "groups"), [(None, 1), (date(2020, 1, 1), 1), (date(2020, 1, 2), 0)])
def test_photos_taken_at_different_times_are_different(photo_index, edited, tmp_path, other, groups):
    folder = rewritten(tmp_path, [photo_index, edited], captured=[date(2020, 1, 1), other])
    assert len(duplicates(folder)) == groups


def test_neighbours_are_found_in_earlier_batches():
    random = np.random.default_rng(0)
    bits = random.random((1500, BITS)) < 0.5
    codes = np.packbits(np.vstack([bits, bits ^ (random.random(bits.shape) < 0.15)]), axis=1)
    rows, found, distances = map(np.concatenate, zip(*earlier_neighbours(codes), strict=True))
    assert np.mean(found[1500:, 0] == np.arange(1500)) > 0.98
    assert (distances[3:] == np.bitwise_count(codes[3:, None] ^ codes[found[3:]]).sum(-1)).all()
    assert (found[3:] < rows[3:, None]).all() and (distances[0] == BITS).all()
