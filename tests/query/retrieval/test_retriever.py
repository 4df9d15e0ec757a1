"""The approximate search against a scan, on collages of real photos' regions."""

import shutil
import subprocess
import sys
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from datetime import date

import numpy as np
import pytest
from standins import add_records

from benchmarks.synthetic import Collages
from deixis.errors import DeixisError
from deixis.indexer.ann import segments
from deixis.indexer.ann.manifest import FOLDER, Manifest
from deixis.indexer.store.edit import Edit
from deixis.indexer.store.filters import Filters
from deixis.indexer.store.reader import Store
from deixis.indexer.store.writer import Writer
from deixis.models.backbone.text_encoder import TextEncoder
from deixis.models.fusion import TERMS, Fusion
from deixis.models.heads import Heads
from deixis.models.regions import Regions
from deixis.query.engine import Engine
from deixis.query.graph import Query
from deixis.query.language.sketch import sketch
from deixis.query.parse import parse
from deixis.query.ranking.instance_scores import InstanceScores
from deixis.query.ranking.ranker import Ranker
from deixis.query.retrieval import column_cache, phrase_search
from deixis.query.retrieval.retriever import Retriever

ALBUMS, ALBUM = 6, 1000
QUERIES = {
    "noun": parse("a cat"),
    "alternatives": parse("a spoon or a helmet"),
    "pair": parse("a helmet to the right of a flag"),
    "rare arrangement": parse("a saucer above a cup"),
    "triple": parse("a man left of a tripod, and a camera"),
    "position": parse("a wheel on the left"),
    "count": parse("two wheels"),
    "without": parse("a cup without a spoon"),
    "free text": parse("a man holding a camera in a field"),
    "whole photo": Query("lift-off", scene="a rocket launch at night"),
    "sketch": sketch([("woman", (0.1, 0.1, 0.6, 0.9)), ("helmet", (0.5, 0.6, 0.9, 1))]),
}


@pytest.fixture(scope="module")
def collages(photo_index):
    store = Store.open(photo_index)
    by_path = sorted(store.numbers(), key=lambda number: store.photos([number])[0].path)
    return Collages(store.records(by_path))


@pytest.fixture(scope="module")
def archive(photo_index, collages, tmp_path_factory):
    """Three segments, and a folder and a year for each thousand photos."""
    source, folder = Store.open(photo_index), tmp_path_factory.mktemp("archive")
    with (
        Writer.open(folder, source.backbones, source.heads_version) as writer,
        pytest.MonkeyPatch.context() as patch,
    ):
        patch.setattr(segments, "LARGEST", 2 * ALBUM)
        for album in range(ALBUMS):
            paths = [f"/albums/{album}/{row}.jpg" for row in range(ALBUM)]
            add_records(
                writer, paths, collages.make(ALBUM, album), captured=[date(2000 + album, 1, 1)] * ALBUM
            )
        segments.publish(writer.store)
    assert len(Manifest.read(writer.store).segments) == 3
    return writer.store


@pytest.fixture
def copy(archive, tmp_path):
    with Writer.open(shutil.copytree(archive.folder, tmp_path / "copy")) as writer:
        yield writer


@pytest.fixture(scope="module")
def ranker(archive):
    """No PRN, cells or tie-breakers, so that what is tested is retrieval, and not their order of ties."""
    unused = {name: (0, 0) for name, term in TERMS.items() if term.share in ("fragments", "prominence")}
    heads = Heads(archive.backbones.key).with_model("fusion", Fusion(unused | {"nouns": (0, 0)}).to_parts())
    return Ranker(heads, TextEncoder(archive.backbones))


def found(retriever, ranker, query=QUERIES["pair"], size=10, filters=None):
    return [each.number for each in retriever.best(ranker.encode(query), ranker, size, filters)]


def scanned(store, ranker, query=QUERIES["pair"], size=10, filters=None):
    numbers = np.flatnonzero(store.matching(filters))
    scores = ranker.score(ranker.encode(query), Regions(store.records(numbers))).logits
    return numbers[np.argsort(-scores, kind="stable")[:size]].tolist()


def recall(retriever, store, *arguments, **options):
    wanted = scanned(store, *arguments, **options)
    return len(set(wanted) & set(found(retriever, *arguments, **options))) / len(wanted)


@pytest.mark.parametrize("kind", QUERIES)
def test_reading_a_few_photos_finds_what_a_scan_does(archive, ranker, kind, monkeypatch):
    wanted, read, records = scanned(archive, ranker, QUERIES[kind]), [], archive.records
    retriever = Retriever(archive, read=180)
    found(retriever, ranker)
    monkeypatch.setattr(archive, "records", lambda some, **how: read.extend(some) or records(some, **how))
    assert len(set(wanted) & set(found(retriever, ranker, QUERIES[kind]))) >= 8
    assert len(set(read)) <= archive.count() / 4


def test_the_shipped_heads_find_most_of_it(archive):
    ranker, retriever = Engine(archive.folder).ranker, Retriever(archive)
    kinds = ("pair", "without", "free text", "sketch")
    assert np.mean([recall(retriever, archive, ranker, QUERIES[kind]) for kind in kinds]) >= 0.8


def test_ruling_out_alone_finds_photos_without_the_thing(archive, ranker):
    encoded = ranker.encode(parse("no cats"))
    scores = ranker.score(encoded, Regions(archive.records(archive.numbers()))).logits
    assert Retriever(archive, read=180).best(encoded, ranker, 10, None)[-1].logit >= np.quantile(scores, 0.95)


@pytest.mark.parametrize(
    "text", ["a giraffe left of a piano", "exactly twelve cups", "no cats", "a cat & " * 11 + "a cup"]
)
def test_a_long_shortlist_is_filled(archive, ranker, text):
    assert len(set(found(Retriever(archive), ranker, parse(text), 400))) == 400


@pytest.mark.parametrize(
    "filters",
    [
        Filters(folder="/albums/3"),
        Filters(since=date(2002, 1, 1)),
        Filters("/albums/0", until=date(2000, 1, 1)),
    ],
)
def test_filters_come_before_the_cut(archive, ranker, filters):
    retriever = Retriever(archive, read=180)
    numbers = found(retriever, ranker, size=100, filters=filters)
    assert len(numbers) == 100 and archive.matching(filters)[numbers].all()
    assert recall(retriever, archive, ranker, filters=filters) >= 0.9
    assert found(retriever, ranker, filters=Filters(folder="/elsewhere")) == []


def test_commits_are_seen_at_once(copy, ranker):
    store, retriever = copy.store, Retriever(copy.store, read=180)
    best, second, *_ = found(retriever, ranker)
    add_records(copy, ["/new.jpg"], store.records([best]))
    copy.edit([best], Edit.drop)
    assert found(retriever, ranker)[:2] == [store.end() - 1, second]


def test_searches_go_on_while_segments_are_replaced(copy, ranker):
    retriever, first = Retriever(copy.store, read=180), scanned(copy.store, ranker)[0]
    dull = copy.store.records(scanned(copy.store, ranker, size=ALBUMS * ALBUM)[-300:])

    def write():
        for step in range(2):
            add_records(copy, [f"/more/{step}/{row}.jpg" for row in range(len(dull))], dull)
            segments.publish(copy.store)

    def search():
        firsts = set()
        while not firsts or not writing.done():
            firsts.add(found(retriever, ranker)[0])
        return firsts

    with ThreadPoolExecutor(3) as pool:
        writing = pool.submit(write)
        assert [job.result() for job in [pool.submit(search), pool.submit(search)]] == [{first}] * 2
        writing.result()
    assert Manifest.read(copy.store).segments[-1].stop == copy.store.end()


def test_the_photos_of_a_missing_file_are_scanned(copy, ranker, caplog):
    retriever = Retriever(copy.store, read=180)
    found(
        retriever, ranker, filters=Filters(folder="/elsewhere")
    )  # it has seen the files, and not mapped them
    (copy.store.folder / FOLDER / Manifest.read(copy.store).segments[1].files["regions"].name).unlink()
    with caplog.at_level("INFO", "deixis"):
        assert recall(retriever, copy.store, ranker) >= 0.9
    assert "deixis check" in caplog.text


def test_an_overwritten_file_is_refused_clearly(copy, ranker):
    path = next((copy.store.folder / FOLDER).glob("*.regions"))
    path.write_bytes(bytes(path.stat().st_size))
    with pytest.raises(DeixisError, match="`deixis check` rebuilds"):
        found(Retriever(copy.store), ranker)


def test_cached_phrase_searches_change_no_answer(archive, ranker, monkeypatch):
    queries = [
        parse(text) for text in ("a wheel on the left", "a wheel on the right", "two wheels", "a wheel")
    ]
    fresh = [found(Retriever(archive, read=180), ranker, query) for query in queries]
    for room in (phrase_search.CACHE_BYTES, 0):
        monkeypatch.setattr(phrase_search, "CACHE_BYTES", room)
        retriever = Retriever(archive, read=180)
        assert [found(retriever, ranker, query) for query in queries * 2] == fresh * 2


PAIRS = [("wheel", "man"), ("cup", "wheel"), ("man", "cup")]
LIST = [
    *(f"a {one} {relation} a {other}" for relation in ("above", "left of") for one, other in PAIRS),
    "a wheel",
    "two wheels",
    "a cup or a wheel above a man",
    "a wheel with space on the left",
    "a man holding a cup in a field",
    sketch([("wheel", (0.1, 0.1, 0.6, 0.9))]),
    sketch([("wheel", (0.5, 0.6, 0.9, 1))]),
]


@pytest.mark.parametrize("room", [column_cache.CACHE_BYTES, 2 << 20])
def test_a_list_gets_the_hits_of_searches_that_remember_nothing(archive, room, monkeypatch):
    engine, filters = Engine(archive.folder, 2), Filters("/albums/1")
    monkeypatch.setattr(column_cache, "CACHE_BYTES", 0)
    singles = [engine.search(query, 10, 0, filters) for query in LIST]
    monkeypatch.setattr(column_cache, "CACHE_BYTES", room)
    listed = list(Engine(archive.folder, 2).search_many(LIST, 10, 0, filters))
    assert [[(hit.id, hit.score) for hit in hits] for hits in listed] == [
        [(hit.id, pytest.approx(hit.score, abs=1.1e-4)) for hit in hits] for hits in singles
    ]


def test_a_phrase_is_judged_once_on_each_photo(archive, monkeypatch):
    judged, by_prn = Counter(), InstanceScores.by_prn

    def counting(self, phrases, photos, *arguments):
        judged.update((phrases.detector.tobytes(), record.tobytes()) for record in photos.records)
        return by_prn(self, phrases, photos, *arguments)

    monkeypatch.setattr(InstanceScores, "by_prn", counting)
    list(Engine(archive.folder, 1).search_many(LIST[:7], filters=Filters("/albums/1")))
    assert len({phrase for phrase, _ in judged}) == 3
    assert set(judged.values()) == {1}


def test_a_changed_record_is_judged_again(copy, ranker):
    retriever, encoded = Retriever(copy.store), ranker.encode(QUERIES["pair"])
    [before] = retriever.score(encoded, ranker, [0])
    copy.edit(copy.store.records([1]), lambda edit, record: edit.set_regions(0, record.tobytes()))
    [after], [fresh] = (one.score(encoded, ranker, [0]) for one in (retriever, Retriever(copy.store)))
    assert after.logit == fresh.logit != before.logit


def test_a_search_loads_faiss_only_where_it_pays(archive):
    code = """
import sys
from deixis.indexer.store.filters import Filters
from deixis.query.engine import Engine
engine = Engine(sys.argv[1])
assert engine.search("a cat", min_score=0, filters=Filters("/albums/1")) and "faiss" not in sys.modules
assert engine.search("a cat", min_score=0) and "faiss" in sys.modules
assert not {"torch", "transformers", "ray"} & set(sys.modules)"""
    subprocess.run([sys.executable, "-c", code, archive.folder], check=True)
