"""Query lists on an index that is split over the nodes of a cluster, none of which holds it all."""

import json
import shutil
import sys
from contextlib import chdir
from datetime import date
from pathlib import Path

import numpy as np
import pytest

from deixis.errors import DeixisError
from deixis.indexer.metadata.fields import Metadata
from deixis.indexer.store.edit import FileResult
from deixis.indexer.store.filters import Filters
from deixis.indexer.store.layout import digest
from deixis.indexer.store.reader import Store
from deixis.indexer.store.writer import Writer
from deixis.indexer.upkeep.source_folders import remove
from deixis.models.heads import Heads
from deixis.query.engine import Engine
from deixis.query.graph import LearnedWord
from deixis.query.lists.query_list import QueryLine
from deixis.query.options import HitOptions, Sort
from deixis.query.parse import parse
from deixis.query.teaching.lexicon import WordFile
from deixis.workers.batch import batch
from deixis.workers.runtime.pool import Node
from deixis.workers.searching.actors import BatchRequest, SearchActor, _answer
from deixis.workers.searching.shards import IndexState, ShardMap, survey

QUERIES = ["a cat", "a cup on a saucer", "a man left of a camera", "a rocket, no people"]
PHOTOS = {"east": [0, 1, 2, 3], "west": [3, 4, 5, 6]}  # both have a copy of photo 3
TAGS = {1: Metadata(people=("Maria Silva",)), 5: Metadata(people=("Maria Costa",), town="Lisbon")}
ONE, OTHER = Node("1", "node one"), Node("2", "node two")


@pytest.fixture
def indexes(photo_index, tmp_path):
    """A folder with the shards `east` and `west`, and `whole`, which has the files of both."""
    source = Store.open(photo_index)
    for shard, numbers in PHOTOS.items():
        for name in (shard, "whole"):
            with Writer.open(tmp_path / name, source.backbones, source.heads_version) as writer:
                writer.commit(
                    FileResult(
                        f"/{shard}/{number}.jpg",
                        digest(bytes([number])),
                        source.records([number]).tobytes(),
                        date(2000 + number * 3 % 7, 1, 1) if number else None,
                        metadata=TAGS.get(number, Metadata()),
                    )
                    for number in numbers
                )
    return tmp_path


def rows(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


@pytest.mark.skipif(sys.platform != "linux", reason="a node's current folder in /proc stands for its disk")
def test_shards_give_one_ranking_until_the_last_replica_is_lost(ray_cluster, indexes, monkeypatch):
    def add_node(name, shard):
        shutil.copytree(indexes / shard, indexes / name / shard)
        with chdir(indexes / name):
            return ray_cluster.add_node()

    add_node("first", "east")
    replicas = [add_node(name, "west") for name in ("second", "third")]
    shards = [Path("/proc/self/cwd", shard) for shard in PHOTOS]  # the driver holds neither
    (queries := indexes / "queries.txt").write_text("\n".join(QUERIES * 8))
    monkeypatch.setattr("deixis.workers.searching.actors._CHUNK_QUERIES", 2)  # so most come after the loss
    options = {"k": 4, "min_score": 0}
    batch(queries, indexes / "whole.jsonl", indexes / "whole", **options)

    def lose_a_replica(done):
        if done == 1:
            ray_cluster.remove_node(replicas.pop())

    options |= {"address": ray_cluster.address, "progress": lose_a_replica}
    batch(queries, indexes / "split.jsonl", shards, workers=1, **options)
    assert len(replicas) == 1
    assert rows(indexes / "split.jsonl") == rows(indexes / "whole.jsonl")
    assert any(row["copies"] == ["/west/3.jpg"] for row in rows(indexes / "split.jsonl"))
    with pytest.raises(DeixisError, match=r"--stack .* needs a node that holds them all"):
        batch(queries, indexes / "stacked.jsonl", shards, stack=True, **options)
    queries.write_text("\n".join(QUERIES * 2_000))  # too many to finish while the last replica goes down
    with pytest.raises(DeixisError, match="no live node holds /proc/self/cwd/west,"):
        batch(queries, indexes / "partial.jsonl", shards, **options)
    assert not (indexes / "partial.jsonl").exists()


@pytest.mark.parametrize(
    ("text", "sort", "filters"),
    [
        *(("a cat", sort, None) for sort in Sort),
        ("a cat", Sort.SCORE, Filters("/west")),
        ("Maria", Sort.SCORE, None),  # each shard knows another
        ("a cat in Lisbon", Sort.SCORE, None),  # only one knows it
    ],
)
def test_merged_answers_have_the_order_and_the_copies_of_one_index(indexes, text, sort, filters):
    folders, whole = tuple(indexes / shard for shard in PHOTOS), Engine(indexes / "whole")
    request = BatchRequest(folders, 6, 0, filters, None, HitOptions(sort))
    actors = {shard: SearchActor(request, False, 1) for shard in range(2)}
    for shard, actor in actors.items():
        actor.open({shard: IndexState.of(Store.open(folders[shard]))}, whole.ranker.heads)
    job = _answer([QueryLine(1, 1, text, parse(text))], request, {})
    call = next(job)
    with pytest.raises(StopIteration) as ended:
        while True:
            replies = {
                frozenset([n]): getattr(one, call.method)(*call.arguments) for n, one in actors.items()
            }
            call = job.send(replies)
    [(_, hits)] = ended.value.value
    assert hits
    assert hits == whole.search(text, 6, 0, filters, sort=sort)


@pytest.mark.parametrize("change", ["photos", "heads"])
def test_a_replica_that_differs_is_never_mixed_in(indexes, change):
    copy = shutil.copytree(indexes / "east", indexes / "copy")
    if change == "photos":
        remove(copy, "/east/1.jpg", False)
    else:
        Heads(Store.open(copy).backbones.key).save(Heads.path_in(copy))
    surveys, messages = {ONE: survey([indexes / "east"]), OTHER: survey([copy])}, []
    with pytest.raises(DeixisError, match="node one and node two hold different copies of /elsewhere"):
        ShardMap([Path("/elsewhere")], messages.append).add(surveys)
    shards = ShardMap([Path("/elsewhere")], messages.append)
    for node, found in surveys.items():  # the second joins a run that has begun
        shards.add({node: found})
    assert shards.held == {ONE: {0}, OTHER: set()}
    assert "node two is left out" in messages[0]


def test_shards_that_the_driver_lacks_give_their_heads_and_words(indexes):
    east = indexes / "east"
    Heads(Store.open(east).backbones.key).save(Heads.path_in(east))
    word = WordFile(east, "zorbex")
    with word.locked():
        word.write(LearnedWord("zorbex", "cat", (1.0,), (2.0,)), np.ones(1, [("right", bool)]))
    shards = ShardMap([Path("/elsewhere")], print)
    shards.add({ONE: survey([east])})
    assert not shards.choose_heads(None).arrays
    assert shards.taught_words()["zorbex"].resembles == "cat"
