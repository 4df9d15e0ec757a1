"""Searching real photos with the real models and the shipped heads."""

import subprocess
import sys
import threading
from pathlib import Path

import numpy as np
import psutil
import pytest
from standins import add_records

import deixis
from deixis.indexer.store.reader import Store
from deixis.indexer.store.writer import Writer
from deixis.models.boxes import iou
from deixis.models.heads import SHIPPED

HELMET, FLAG = (278, 345, 505, 505), (5, 5, 100, 505)  # in astronaut.png


@pytest.fixture(scope="module")
def engine(photo_index):
    return deixis.Engine(photo_index)


def names(hits):
    return [Path(hit.path).name for hit in hits]


def overlap(box, other):
    return iou(np.float32(box), np.float32(other))


def test_mirroring_a_photo_swaps_left_and_right(engine):
    for relation, first, second in [
        ("left", "camera.png", "camera_mirrored.png"),
        ("right", "camera_mirrored.png", "camera.png"),
    ]:
        hits = engine.search(f"a man {relation} of a tripod", min_score=0)
        scores = dict(zip(names(hits), (hit.score for hit in hits), strict=True))
        assert names(hits)[0] == first
        assert scores[first] > 3 * scores[second]


def test_a_hit_has_the_boxes_that_make_it_true(engine):
    [hit] = engine.search("a helmet right of a flag")
    assert names([hit]) == ["astronaut.png"]
    assert [
        overlap(match.box, box) > 0.6 for match, box in zip(hit.matches, (HELMET, FLAG), strict=True)
    ] == [True] * 2
    assert [(each.subject, each.relation, each.object) for each in hit.relations] == [(0, "right of", 1)]


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ("a cat", ["chelsea.png"]),
        ("a red motorcycle", ["motorcycle_left.png"]),
        ("a cup on a saucer", ["coffee.png"]),
        ("a rocket on its launch pad at night", ["rocket.jpg"]),
        ("eine Tasse Kaffee auf einem Tisch", ["coffee.png"]),
        ("a cup without a spoon", []),
        ("a giraffe above a piano", []),
        ("exactly three cats", []),
        ("a helmet left of a flag", []),
    ],
)
def test_only_plausible_photos_come_back(engine, query, expected):
    assert names(engine.search(query)) == expected


@pytest.mark.parametrize(
    "query",
    [
        "no people",
        "!(cup, on, table)",
        "fewer than five chairs",
        "a cat or a dog, no car or bus",
        "a cup between a spoon and no fork",
        "at least 80 people",
        "the tallest man not wearing a hat, in the foreground",
        " & ".join(f"(thing{n}, left of, thing{n + 1})" for n in range(23)),
    ],
)
def test_any_graph_ranks_every_photo(engine, query):
    scores = [hit.score for hit in engine.search(query, k=100, min_score=0)]
    assert len(scores) == 7
    assert scores == sorted(scores, reverse=True) and 0 <= scores[-1] <= scores[0] <= 1


def test_the_structured_form_and_english_agree(engine):
    english, structured = (
        engine.search(text, min_score=0) for text in ("A cup left of a spoon!", "(cup, left of, spoon)")
    )
    assert [(hit.path, hit.score) for hit in english] == [(hit.path, hit.score) for hit in structured]


def test_overlapping_indexes_rank_as_one(engine, photo_index, tmp_path):
    store = Store.open(photo_index)
    for folder, numbers in (("a", store.numbers()[:4]), ("b", store.numbers()[2:])):
        photos = store.photos(numbers)
        with Writer.open(tmp_path / folder, store.backbones, store.heads_version) as writer:
            add_records(
                writer,
                [p.path for p in photos],
                store.records(numbers),
                [bytes.fromhex(p.id) for p in photos],
            )
    both = deixis.Engine([tmp_path / "a", tmp_path / "b"])
    for query in ("a man left of a camera", "a woman smiling in front of a flag"):
        assert names(both.search(query, min_score=0)) == names(engine.search(query, min_score=0))


def test_examples_find_their_like(engine, photos):
    camera = photos / "camera.png"
    assert names(engine.search(engine.like(camera), k=2)) == ["camera.png", "camera_mirrored.png"]
    scores = {Path(hit.path).name: hit.score for hit in engine.search(engine.arrangement(camera))}
    assert scores["camera.png"] > 0.5 > scores["camera_mirrored.png"]
    assert names(engine.search(engine.arrangement(photos / "coffee.png")))[0] == "coffee.png"
    [hit, *_] = engine.search(engine.like(photos / "astronaut.png", HELMET))
    assert names([hit]) == ["astronaut.png"] and overlap(hit.matches[0].box, HELMET) > 0.6


def test_without_heads_a_search_still_tells_left_from_right(photo_index, monkeypatch):
    monkeypatch.setenv("DEIXIS_HEADS", "none")
    bare = deixis.Engine(photo_index)
    assert "not calibrated" in bare.notice
    assert names(bare.search("a man right of a tripod", min_score=0))[0] == "camera_mirrored.png"


def test_heads_that_are_passed_win_over_the_environment(engine, photo_index, monkeypatch):
    assert "not calibrated" in deixis.Engine(photo_index, heads="none").notice
    loaded = engine.ranker.heads
    monkeypatch.setenv("DEIXIS_HEADS", "none")
    for heads in (SHIPPED, loaded):
        assert deixis.Engine(photo_index, heads=heads).search("a cat") == engine.search("a cat")


def test_a_closed_engine_holds_no_file_or_thread(index_copy):
    threads = set(threading.enumerate())
    with deixis.Engine(index_copy) as engine:
        assert engine.search("a cat")
    assert not [file for file in psutil.Process().open_files() if str(index_copy) in file.path]
    assert set(threading.enumerate()) <= threads
    with pytest.raises(deixis.UsageError, match="closed"):
        engine.search("a cat")


def test_a_search_imports_no_training_or_cluster_library(photo_index):
    program = (
        "import sys; from deixis.cli.app import app\n"
        "app(['search', 'a man holding a camera', *sys.argv[1:]], standalone_mode=False)\n"
        "print(sorted({'torch', 'transformers', 'ray'} & sys.modules.keys()))"
    )
    done = subprocess.run(
        [sys.executable, "-c", program, "--explain", "--index", photo_index],
        capture_output=True,
        text=True,
        check=True,
    )
    assert "camera" in done.stdout and done.stdout.endswith("[]\n")
