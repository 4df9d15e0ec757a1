"""`deixis annotate` writes files that other tools load, with the scores of a search."""

import json
import shutil

import numpy as np
import pandas as pd
import pytest
import standins
import supervision
from pycocotools.coco import COCO

import deixis as library
from deixis.errors import DeixisError, UsageError
from deixis.indexer.store.reader import Store
from deixis.indexer.store.writer import Writer
from deixis.models.boxes import iou
from deixis.models.packing import BOX_UNITS
from deixis.models.record import REGIONS
from deixis.query.annotation import instances

NAMES = ["cat", "Coffee cup", 'person: "any"']


@pytest.fixture(scope="module")
def engine(photo_index):
    with library.Engine(photo_index) as engine:
        yield engine


@pytest.fixture(scope="module")
def expected(engine):
    """The instances that score 0.2 or more, by the path of their photo."""
    return {photo.path: photo.instances for photo in engine.instances(NAMES, 0.2)}


def assert_loaded(dataset, expected, path_of):
    assert dataset.classes == NAMES
    assert sorted(map(path_of, dataset.image_paths)) == sorted(expected)
    for path, detections in dataset.annotations.items():
        wanted = expected[path_of(path)]
        assert [NAMES[number] for number in detections.class_id] == [each.name for each in wanted]
        assert detections.xyxy == pytest.approx(np.reshape([each.box for each in wanted], (-1, 4)), abs=0.01)


def test_things_are_found_where_a_search_finds_them(engine, expected, photos):
    assert {each.name for found in expected.values() for each in found} == set(NAMES)
    assert not expected[str(photos / "rocket.jpg")]
    hit = engine.search("a coffee cup", k=1)[0]
    best = next(each for each in expected[hit.path] if each.name == "Coffee cup")
    margins = np.subtract(best.box, hit.matches[0].box) * (1, 1, -1, -1)
    assert ((margins > 0) & (margins < 0.005 * hit.width)).all()
    assert best.score == pytest.approx(hit.matches[0].score, abs=0.1)  # it has more rivals here


def test_a_taught_word_is_a_name(index_copy, photos):
    helmet = (278, 345, 505, 505)
    library.teach("zorbex", [library.Mark(photos / "astronaut.png", helmet)], index_copy)
    with library.Engine(index_copy) as engine:
        found = [(photo.path, each) for photo in engine.instances("Zorbex") for each in photo.instances]
    path, best = max(found, key=lambda pair: pair[1].score)
    assert (path, best.name) == (str(photos / "astronaut.png"), "Zorbex")
    assert best.score > 0.3 and iou(np.array(best.box), np.array(helmet)) > 0.5


def test_no_box_repeats_another_or_depends_on_the_other_names(engine):
    alone = list(engine.instances("cat", 0))
    for photo, together in zip(alone, engine.instances(NAMES, 0), strict=True):
        assert photo.instances == tuple(each for each in together.instances if each.name == "cat")
        boxes = np.array([each.box for each in photo.instances])
        assert np.triu(iou(boxes[:, None], boxes), 1).max() <= 0.61


def test_a_crowd_is_not_cut_short(photo_index, photos, tmp_path, monkeypatch):
    source = Store.open(photo_index)
    record = source.records([source.number_of_path(photos / "astronaut.png")])
    corners = np.indices((11, 8)).reshape(2, -1).T / (11, 8)
    record["boxes"][0] = np.hstack([corners, corners + 0.08]) * BOX_UNITS
    with Writer.open(tmp_path, source.backbones, source.heads_version) as writer:
        standins.add_records(writer, ["/crowd.jpg"], record)
    monkeypatch.setattr(instances, "_POSSIBLE", 0)
    with library.Engine(tmp_path) as engine:
        [photo] = engine.instances("person", 0)
    assert len(photo.instances) >= REGIONS


def test_coco_loads_in_pycocotools_and_supervision(deixis, photo_index, photos, expected, tmp_path):
    out = tmp_path / "boxes.json"
    done = deixis("annotate", *NAMES, "--out", out, "--index", photo_index, "--min-score", 0.2)
    coco = COCO(out)
    assert [category["name"] for category in coco.loadCats(coco.getCatIds())] == NAMES
    for number, image in coco.imgs.items():
        scores = [each["score"] for each in coco.loadAnns(coco.getAnnIds(number))]
        assert scores == [each.score for each in expected[image["file_name"]]]
    assert_loaded(supervision.DetectionDataset.from_coco(str(photos), str(out)), expected, str)
    cats = coco.loadAnns(coco.getAnnIds(catIds=1))
    counts = len(cats), len({each["image_id"] for each in cats}), sum(each["score"] >= 0.5 for each in cats)
    assert done.stdout.splitlines()[1].split() == ["cat", *map(str, counts)]


def test_yolo_loads_in_supervision(photo_index, expected, tmp_path):
    folder = tmp_path / "set"
    library.annotate(NAMES, folder / "data.yaml", photo_index, min_score=0.2)
    parts = "images", "labels", "data.yaml"
    assert {path.name for path in folder.iterdir()} == set(parts)
    dataset = supervision.DetectionDataset.from_yolo(*(str(folder / part) for part in parts))
    assert_loaded(dataset, expected, lambda path: str((folder / path).readlink()))


def test_parquet_has_a_row_for_each_instance(photo_index, expected, tmp_path):
    summary = library.annotate(NAMES, tmp_path / "boxes.parquet", photo_index, min_score=0.2)
    table = pd.read_parquet(tmp_path / "boxes.parquet")
    rows = [(path, each.name, each.score, each.box) for path, found in expected.items() for each in found]
    assert list(zip(table.path, table["name"], table.score, map(tuple, table.box), strict=True)) == rows
    assert {name: count.instances for name, count in summary.counts.items()} == dict(
        table.value_counts("name")
    )


def test_a_query_and_the_filters_choose_the_photos(photo_index, photos, tmp_path):
    out = tmp_path / "boxes.json"
    assert library.annotate("spoon", out, photo_index, query="a cup of coffee").photos == 1
    assert [image["file_name"] for image in COCO(out).imgs.values()] == [str(photos / "coffee.png")]
    assert library.annotate("spoon", out, photo_index, filters=library.Filters(folder="/nowhere")).photos == 0
    assert not COCO(out).imgs


def test_a_corrected_file_and_existing_labels_are_never_replaced(photo_index, tmp_path):
    coco, yolo = tmp_path / "boxes.json", tmp_path / "data.yaml"
    for out in (coco, yolo):
        library.annotate("cat", out, photo_index)
    coco.write_text(json.dumps(json.loads(coco.read_text())))
    before = {path: path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()}
    for out in (coco, yolo):
        with pytest.raises(UsageError, match="is left as it is"):
            library.annotate("dog", out, photo_index)
    assert {path: path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()} == before
    for name in ("images", "labels"):
        shutil.rmtree(tmp_path / name)
    library.annotate("dog", yolo, photo_index)


@pytest.mark.parametrize("name", ["boxes.json", "data.yaml", "boxes.parquet"])
def test_a_failure_leaves_nothing_behind(photo_index, tmp_path, name):
    def fail(*report):
        raise DeixisError("stopped")

    with pytest.raises(DeixisError, match="stopped"):
        library.annotate("cat", tmp_path / name, photo_index, progress=fail)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("names", "out", "message"),
    [
        ([], "a.json", "at least one"),
        (["cat", " "], "a.json", "not the name of a thing"),
        (["cat\x1b"], "a.json", "not the name of a thing"),
        (["cat", "Cat "], "a.json", "given twice"),
        (["cat"], "a.xml", "must end in .json"),
    ],
)
def test_a_bad_request_is_refused_before_any_index_is_opened(tmp_path, names, out, message):
    with pytest.raises(UsageError, match=message):
        library.annotate(names, tmp_path / out, tmp_path / "no-index")
