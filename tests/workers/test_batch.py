"""Query lists answered by the real engine, here and on a cluster."""

import json
import shutil
from dataclasses import asdict
from datetime import date

import pandas as pd
import pytest
from servers import read_file

from deixis.errors import DeixisError
from deixis.indexer.sources.locations import writing
from deixis.indexer.store.filters import Filters
from deixis.indexer.store.reader import Store
from deixis.indexer.upkeep.backup import backup
from deixis.indexer.upkeep.source_folders import remove
from deixis.models.heads import Heads
from deixis.query.engine import Engine
from deixis.query.lists import grouped_search
from deixis.query.teaching.marks import Mark
from deixis.query.teaching.teacher import teach
from deixis.workers.batch import batch
from deixis.workers.runtime.child_pool import ChildHandle
from deixis.workers.searching import processes
from deixis.workers.searching.actors import BatchRequest, SearchActor
from deixis.workers.searching.shards import IndexState

QUERIES = ["a cat", "a cup on a saucer", "a man left of a camera", "a rocket, no people"]


def rows(path):
    return [json.loads(line) for line in read_file(str(path)).splitlines()]


def ranking(path):
    return [(row["query_id"], row["rank"], row["path"]) for row in rows(path)]


@pytest.fixture
def queries(tmp_path):
    (tmp_path / "queries.txt").write_text("\n".join(QUERIES))
    return tmp_path / "queries.txt"


def test_a_list_gets_the_answers_of_single_searches(queries, photo_index, tmp_path):
    outcome = batch(queries, tmp_path / "hits.jsonl", photo_index, k=3, min_score=0)
    engine, found = Engine([photo_index]), rows(tmp_path / "hits.jsonl")
    singles = [(text, asdict(hit)) for text in QUERIES for hit in engine.search(text, 3, 0)]
    assert [(row["query"], row["rank"], row["path"]) for row in found] == [
        (text, hit["rank"], hit["path"]) for text, hit in singles
    ]
    assert [row["score"] for row in found] == [hit["score"] for _, hit in singles]
    assert (outcome.answered, outcome.hits) == (len(QUERIES), len(singles))
    assert found[0]["path"].endswith("chelsea.png")


@pytest.fixture
def children(monkeypatch):
    """The child processes that a list starts. Even a short list gets two."""
    started = []

    def start(*arguments):
        started.append(ChildHandle(*arguments))
        return started[-1]

    monkeypatch.setattr(processes, "ChildHandle", start)
    monkeypatch.setattr(processes, "core_count", lambda most: 2)
    monkeypatch.setattr(processes, "_QUERIES_FOR_EACH", 1)
    return started


def test_child_processes_give_the_same_answers(queries, photo_index, tmp_path, children):
    batch(queries, tmp_path / "hits.jsonl", photo_index, k=3, min_score=0)
    assert len(children) == 2
    singles = [hit for text in QUERIES for hit in Engine(photo_index).search(text, 3, 0)]
    found = [(row["path"], row["score"]) for row in rows(tmp_path / "hits.jsonl")]
    assert found == [(hit.path, hit.score) for hit in singles]


def test_a_lost_child_stops_the_list_and_writes_nothing(photo_index, tmp_path, children, monkeypatch):
    monkeypatch.setattr(grouped_search, "_WINDOW_QUERIES", 1)
    (tmp_path / "long.txt").write_text("a cat\n" * 20)
    with pytest.raises(DeixisError, match="a search process was lost"):
        batch(
            tmp_path / "long.txt",
            tmp_path / "hits.jsonl",
            photo_index,
            progress=lambda done: [child.close() for child in children],
        )
    assert not (tmp_path / "hits.jsonl").exists()


def test_the_command_reports_a_bad_line_and_answers_the_others(deixis, photo_index, tmp_path):
    (tmp_path / "list.csv").write_text("ID;Query\n007;a cat\n008;(dog, on\n009;a giraffe left of a toaster\n")
    done = deixis("batch", "list.csv", "--out", "hits.csv", "--index", photo_index, status=1, cwd=tmp_path)
    assert "list.csv, line 3: malformed query" in done.stderr
    assert "1 found nothing (id 009)" in done.stderr
    hits, summary = (pd.read_csv(tmp_path / name, dtype=str) for name in ("hits.csv", "hits.summary.csv"))
    assert set(hits["query_id"]) == {"007"}
    assert list(summary["hits"].fillna("")) == [str(len(hits)), "", "0"]


def test_filters_apply(queries, photo_index, photos, tmp_path):
    def hits(filters):
        return batch(queries, tmp_path / "hits.jsonl", photo_index, k=1, min_score=0, filters=filters).hits

    assert hits(Filters(folder=str(photos))) == len(QUERIES)
    assert hits(Filters(since=date(2999, 1, 1))) == 0


@pytest.mark.parametrize(
    ("arguments", "status", "cause"),
    [
        (["missing.txt", "--out", "hits.csv"], 1, "missing.txt"),
        (["queries.txt", "--out", "hits.xlsx"], 2, "must end in"),
        (["queries.txt", "--out", "nowhere/hits.csv"], 1, "nowhere/hits.csv"),
        (["queries.txt", "--out", "hits.csv", "-k", "10001"], 2, "k must be"),
        (["queries.txt", "--out", "hits.csv", "--index", "no-index"], 1, "no-index"),
        (["list.csv", "--out", "./list.csv"], 2, "would overwrite the list"),
    ],
)
def test_a_mistake_gets_one_message_and_writes_nothing(deixis, queries, tmp_path, arguments, status, cause):
    (message,) = deixis("batch", *arguments, status=status, cwd=tmp_path).stderr.splitlines()
    assert cause in message
    assert list(tmp_path.iterdir()) == [queries]


def test_lists_and_results_in_s3(s3, queries, photo_index, tmp_path):
    with writing(f"{s3}/queries.txt") as file:
        file.write(queries.read_bytes())
    batch(f"{s3}/queries.txt", f"{s3}/runs/hits.jsonl", photo_index, k=1, min_score=0)
    assert [row["query"] for row in rows(f"{s3}/runs/hits.jsonl")] == QUERIES
    assert [row["hits"] for row in rows(f"{s3}/runs/hits.summary.jsonl")] == [1] * len(QUERIES)


def test_a_cluster_that_loses_a_node_gives_the_same_answers(ray_cluster, photo_index, tmp_path):
    (queries := tmp_path / "queries.txt").write_text("\n".join([*QUERIES, "dog &"] * 120))
    options = {"k": 2, "min_score": 0}
    batch(queries, tmp_path / "here.jsonl", photo_index, **options)
    first, messages = ray_cluster.add_node(), []

    def replace_node(done):
        if done == 1:
            ray_cluster.remove_node(first)
            ray_cluster.add_node()

    options |= {"address": ray_cluster.address, "progress": replace_node, "notify": messages.append}
    outcome = batch(queries, tmp_path / "there.jsonl", photo_index, **options)
    assert (outcome.answered, outcome.refused) == (480, 120)
    assert ranking(tmp_path / "there.jsonl") == ranking(tmp_path / "here.jsonl")
    assert any("has joined" in message for message in messages)


def test_a_taught_word_travels_with_its_queries(ray_cluster, photos, index_copy, tmp_path):
    teach("zorbex", [Mark(photos / "chelsea.png")], index_copy)
    (queries := tmp_path / "queries.txt").write_text("a zorbex\n")
    assert batch(queries, tmp_path / "here.jsonl", index_copy).hits == 1

    def add_a_node_that_lacks_the_word(message):
        shutil.rmtree(index_copy / "words")
        ray_cluster.add_node()

    once = iter([add_a_node_that_lacks_the_word])
    options = {"address": ray_cluster.address, "notify": lambda message: next(once, str)(message)}
    batch(queries, tmp_path / "there.jsonl", index_copy, **options)
    assert ranking(tmp_path / "there.jsonl") == ranking(tmp_path / "here.jsonl")


def test_every_node_uses_the_heads_that_the_driver_chose(
    ray_cluster, queries, photo_index, tmp_path, monkeypatch
):
    ray_cluster.add_node()
    monkeypatch.setenv("DEIXIS_HEADS", "none")  # after the node has started, so it does not inherit this
    messages = []
    batch(queries, tmp_path / "hits.jsonl", photo_index, address=ray_cluster.address, notify=messages.append)
    assert any("No trained heads" in message for message in messages)


def test_a_node_without_the_index_is_named(ray_cluster, queries, index_copy, tmp_path):
    def hide_index(message):
        shutil.rmtree(index_copy, ignore_errors=True)
        ray_cluster.add_node()

    # The driver has opened the index by the time it says that it is waiting for a node.
    once = iter([hide_index])
    with pytest.raises(DeixisError, match=r"node .* cannot search: .*index-copy"):
        batch(
            queries,
            tmp_path / "hits.csv",
            index_copy,
            address=ray_cluster.address,
            notify=lambda message: next(once, str)(message),
        )
    assert not (tmp_path / "hits.csv").exists()


def test_a_copy_that_missed_a_removal_does_not_answer(photos, index_copy, tmp_path):
    copy = backup(index_copy, tmp_path / "copy").folder

    def opened():
        request = BatchRequest((copy,), 1, None, None, "none")
        store = Store.open(index_copy)
        return SearchActor(request, False, 1).open({0: IndexState.of(store)}, Heads(store.backbones.key))

    assert not isinstance(opened(), DeixisError)
    remove(index_copy, str(photos / "chelsea.png"), False)
    assert "out of date" in str(opened())
