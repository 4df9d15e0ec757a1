"""`--all` gives every photo over the cut-off, with the scores of a search, on every interface."""

import json
from datetime import date

import pytest
import standins

from deixis.errors import UsageError
from deixis.indexer.store.filters import Filters
from deixis.indexer.store.reader import Store
from deixis.indexer.store.writer import Writer
from deixis.query.engine import Engine
from deixis.query.retrieval.retriever import Retriever
from deixis.workers.batch import batch

ROUNDS = 60  # of the seven photos, which makes more than are scored at a time


@pytest.fixture(scope="module")
def indexes(photo_index, tmp_path_factory):
    """Two indexes that share a third of their photos. Each round of the seven has a folder and a year."""
    source = Store.open(photo_index)
    names = [photo.path.rpartition("/")[2] for photo in source.photos(source.numbers())]
    folders = []
    for rounds in (range(2 * ROUNDS // 3), range(ROUNDS // 3, ROUNDS)):
        folders.append(tmp_path_factory.mktemp("rounds"))
        with Writer.open(folders[-1], source.backbones, source.heads_version) as writer:
            for number in rounds:
                paths, day = [f"/{number}/{name}" for name in names], date(1950 + number * 7 % ROUNDS, 1, 1)
                standins.add_records(writer, paths, source.records(source.numbers()), captured=[day] * 7)
    return folders


@pytest.fixture(scope="module")
def engine(indexes):
    with Engine(indexes) as engine:
        yield engine


def test_every_match_comes_once_with_the_score_and_boxes_of_a_search(engine, monkeypatch):
    searched = {hit.path: hit for hit in engine.search("a person", k=1000)}
    monkeypatch.delattr(Retriever, "best")  # the approximate search plays no part
    hits = list(engine.search_all("a person"))
    assert 2 * ROUNDS <= len(hits) < 7 * ROUNDS
    assert sorted(hit.path for hit in hits) == sorted(searched)
    assert [hit.rank for hit in hits] == list(range(1, len(hits) + 1))
    assert [hit.score for hit in hits] == sorted((hit.score for hit in hits), reverse=True)
    for hit in hits:
        assert hit.score == pytest.approx(searched[hit.path].score, abs=1.1e-4)
        assert hit.matches[0].box == searched[hit.path].matches[0].box


@pytest.mark.parametrize("query", ["a cat", None])
@pytest.mark.parametrize(
    "options", [{"sort": "newest"}, {"sort": "oldest"}, {"sort": "oldest", "stack": True}]
)
def test_order_stacks_and_filters_are_those_of_a_search(engine, query, options):
    filters = Filters(since=date(1960, 1, 1))
    hits = list(engine.search_all(query, filters=filters, **options))
    expected = engine.search(query, k=1000, filters=filters, **options)
    assert [(hit.path, hit.duplicates) for hit in hits] == [(hit.path, hit.duplicates) for hit in expected]
    assert len(hits) >= ROUNDS - 10


def test_a_date_in_the_query_rules_photos_out(engine):
    assert [hit.captured for hit in engine.search_all("a cat in 1975")] == ["1975-01-01"]


def test_copies_are_stacked_in_the_order_by_score(photo_index, tmp_path):
    source = Store.open(photo_index)
    with Writer.open(tmp_path, source.backbones, source.heads_version) as writer:
        standins.add_records(writer, [f"/{n}" for n in range(21)], source.records([*source.numbers()] * 3))
    with Engine(tmp_path) as engine:
        hits = list(engine.search_all("a cat", min_score=0, stack=True))
        expected = engine.search("a cat", k=21, min_score=0, stack=True)
    assert [{hit.path, *hit.duplicates} for hit in hits] == [{hit.path, *hit.duplicates} for hit in expected]
    assert len(hits[0].duplicates) == 2


def test_hits_in_date_order_come_before_the_scan_has_ended(engine):
    reports = []
    hits = engine.search_all("a cat", sort="newest", progress=lambda *report: reports.append(report))
    next(hits)
    assert reports[-1][1] < reports[-1][2]
    list(hits)
    assert reports[-1] == ("Scanning", 560, 560)


def test_the_command_prints_them_all(deixis, indexes):
    where = "--index", indexes[0], "--index", indexes[1]
    done = deixis("search", "a cat", "--all", "--format", "paths", *where)
    assert sorted(done.stdout.split()) == sorted(f"/{number}/chelsea.png" for number in range(ROUNDS))
    assert "more than" not in done.stderr
    done = deixis("search", "a giraffe", "--all", *where)
    assert not done.stdout
    assert "Nothing found" in done.stderr


def test_a_list_gets_them_all(deixis, indexes, tmp_path):
    queries, out = tmp_path / "queries.txt", tmp_path / "hits.jsonl"
    queries.write_text("a cat\n(cat, left of\na giraffe\na cup of coffee\n")
    deixis("batch", queries, "--all", "--out", out, "--index", indexes[0], "--index", indexes[1], status=1)
    summary = (tmp_path / "hits.summary.jsonl").read_text().splitlines()
    assert [json.loads(line)["hits"] for line in summary] == [ROUNDS, None, 0, ROUNDS]
    assert len(out.read_text().splitlines()) == 2 * ROUNDS
    with pytest.raises(UsageError, match="--address"):
        batch(queries, out, indexes, all=True, address="127.0.0.1:1")
