"""Hits are put in order and stacked before the cut to k, and a search with no query lists photos."""

import json
from datetime import date

import pytest
import standins

from deixis.errors import UsageError
from deixis.indexer.store.filters import Filters
from deixis.indexer.store.reader import Store
from deixis.indexer.store.writer import Writer
from deixis.query.engine import Engine
from deixis.query.retrieval import selection

COPIES = 70  # more than a search looks ahead


def write(folder, source, photos):
    """Index the records of `source` under new paths. Each photo is (path, name in the source, year)."""
    store = Store.open(source)
    numbers = {
        photo.path.rpartition("/")[2]: number for number, photo in enumerate(store.photos(store.numbers()))
    }
    paths, names, years = zip(*photos, strict=True)
    days = [year and date(year, 1, 1) for year in years]
    with Writer.open(folder, store.backbones, store.heads_version) as writer:
        standins.add_records(writer, paths, store.records([numbers[name] for name in names]), captured=days)
    return folder


@pytest.fixture(scope="module")
def dated(photo_index, tmp_path_factory):
    """Two indexes with a cat in four of the years and one undated, among newer and older rockets."""
    cats = [(f"/cat/{year}", "chelsea.png", year) for year in (2003, None, 2001, 2004, 2002)]
    rockets = [(f"/rocket/{year}", "rocket.jpg", year) for year in (*range(1990, 1995), *range(2010, 2015))]
    parts = (rockets + cats[:3], cats[2:])
    return [write(tmp_path_factory.mktemp("dated"), photo_index, part) for part in parts]


@pytest.fixture(scope="module")
def engine(dated):
    with Engine(dated) as engine:
        yield engine


def paths(hits):
    return [hit.path for hit in hits]


def cats(*years):
    return [f"/cat/{year}" for year in years]


@pytest.mark.parametrize("rare", [None, 2, 500], ids=["small", "common", "rare"])
def test_sorting_covers_every_match_and_undated_ones_come_last(engine, monkeypatch, rare):
    if rare:
        for name, value in {"_SCANNED_AND_RARE": ((2, 1), (6, rare)), "_FIRST_STEP": 2}.items():
            monkeypatch.setattr(selection, name, value)
    assert paths(engine.search("a cat", sort="newest")) == cats(2004, 2003, 2002, 2001, None)
    assert paths(engine.search("a cat", sort="oldest")) == cats(2001, 2002, 2003, 2004, None)
    answer = engine.answer("a cat", k=1, sort="newest")
    assert (paths(answer.hits), answer.more) == (cats(2004), True)
    assert answer.hits[0].matches and answer.hits[0].rank == 1


def test_a_sorted_search_with_no_hit_offers_the_closest(engine):
    answer = engine.answer("a cat", min_score=1, sort="oldest")
    assert (
        not answer.hits and all(path.startswith("/cat") for path in paths(answer.closest)) and answer.closest
    )


def test_the_nearest_photos_to_an_example_are_sorted(engine, photos):
    hits = engine.search(engine.like(photos / "chelsea.png"), k=5, sort="newest")
    assert paths(hits) == cats(2004, 2003, 2002, 2001, None)


def test_no_query_lists(engine):
    assert paths(engine.search(None, k=2)) == ["/rocket/2014", "/rocket/2013"]
    hits = engine.search(filters=Filters(folder="/cat"), sort="oldest")
    assert paths(hits) == cats(2001, 2002, 2003, 2004, None)
    assert (hits[0].width, hits[0].height, hits[0].matches) == (451, 300, ())
    with pytest.raises(UsageError, match="sort must be one of"):
        engine.search(sort="size")


def test_stacking_still_gives_k_hits(photo_index, tmp_path):
    photos = [(f"/cat/{number}", "chelsea.png", None) for number in range(COPIES)]
    photos += [("/rocket", "rocket.jpg", None), ("/coffee", "coffee.png", None), ("/man", "camera.png", None)]
    with Engine(write(tmp_path, photo_index, photos)) as engine:
        assert len(engine.search("a cat", k=3, min_score=0)[0].duplicates) == 0
        hits = engine.search("a cat", k=3, min_score=0, stack=True)
        assert [len(hit.duplicates) for hit in hits] == [COPIES - 1, 0, 0]
        assert len(engine.search(None, stack=True)) == 4


def test_every_interface_sorts_stacks_and_lists(deixis, dated, engine, tmp_path):
    indexes = [word for folder in dated for word in ("--index", folder)]
    assert (
        deixis("search", *indexes, "--folder", "/cat", "-k", 1, "--format", "paths").stdout == "/cat/2004\n"
    )
    table = deixis("search", "a cat", *indexes, "--sort", "oldest", "--stack").stdout
    assert "2001-01-01" in table.splitlines()[1] and "/cat/None" not in table and "1 near-duplicate" in table
    (tmp_path / "list.txt").write_text("a cat\n")
    deixis(
        "batch",
        tmp_path / "list.txt",
        *indexes,
        "--out",
        tmp_path / "hits.jsonl",
        "-k",
        1,
        "--sort",
        "newest",
    )
    assert json.loads((tmp_path / "hits.jsonl").read_text())["path"] == "/cat/2004"
