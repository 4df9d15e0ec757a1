"""What each model adds. Every row's fusion is fitted on the COCO train set, and measured on the test set."""

import json
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

from deixis.indexer.store.reader import Store
from deixis.models.backbone.text_encoder import TextEncoder
from deixis.models.fusion import Fusion, Kind
from deixis.models.heads import Heads
from deixis.models.record import Floats, Ints
from deixis.models.regions import Regions
from deixis.query.graph import Query
from deixis.query.parse import parse
from deixis.query.ranking.assignment import top
from deixis.query.ranking.encoded_query import kind_of
from deixis.query.ranking.ranker import PARTS, Ranker
from deixis.training.data.corpus import Corpus, with_features
from deixis.training.data.judgements import read_judged
from deixis.training.data.label_files import read_labels
from deixis.training.evaluation import by_kind, measures
from deixis.training.fitting import Trainer
from deixis.training.fusion import fuse
from deixis.training.tabulation import all_terms, tables, weighed

from . import grounding
from .archives import DATA, real
from .report import Figure, main

TRAIN, TEST = DATA / "coco-train", DATA / "coco-test"

_PHOTOS, _SENTENCES = 200, 20  # reranked for a spatial query; and for a caption, or for a photo


def measure(work: Path, quick: bool) -> Iterator[Figure]:
    store = real(work)
    text, heads = TextEncoder(store.backbones), Heads.default(store.backbones)
    train, queries = _corpus(TRAIN, store), read_judged(TRAIN / "spatial.jsonl")
    test = _Test(_corpus(TEST, store), text, 10 if quick else 1)
    if quick:
        train, queries = (
            replace(train, photos=[replace(p, captions=p.captions[:1]) for p in train.photos]),
            queries[::5],
        )
    templates = Heads(heads.backbones).with_model("templates", heads.parts("templates"))
    yield from test.figures("whole photo", test.terms(templates, "whole"), Fusion.of(heads))
    fusion = fuse(tables(templates, train, queries, text, Trainer()), ())
    yield from test.figures("detector", test.terms(templates, "things"), fusion)
    yield from test.figures("+ templates", test.terms(templates, "all"), fusion)
    fitted, terms = tables(heads, train, queries, text, Trainer()), test.terms(heads, "all")
    for count, name in enumerate(("α, pooling weights and sentence fragments", *PARTS)):
        yield from test.figures(f"+ {name}", terms, fuse(fitted, PARTS[:count]))
    yield from test.figures("as shipped", terms, Fusion.of(heads))
    yield from grounding.measure(work, quick)


def _corpus(folder: Path, store: Store) -> Corpus:
    return with_features(read_labels([folder]), store.backbones, store, Trainer())


Tabled = dict[str, list[tuple[Kind, Ints, Floats]]]  # by test: each query's kind, photos and their terms


class _Test:
    def __init__(self, corpus: Corpus, text: TextEncoder, step: int) -> None:
        self._records, self._text, self._judgements = corpus.records, text, corpus.judgements()
        spatial = read_judged(TEST / "spatial.jsonl")
        self._spatial = [judged for judged in spatial if judged.kind in ("pair", "triple", "count")][::step]
        self._captions = read_judged(TEST / "captions.jsonl")[::step]
        self._statements = list(map(json.loads, (TEST / "statements.jsonl").read_text().splitlines()))

    def terms(self, heads: Heads, reading: str) -> Tabled:
        """`reading` is how much of each query is used: "whole", "things" or "all"."""
        ranker, regions = Ranker(heads, self._text), Regions(self._records)
        heads.categorise(self._records)

        def row(query: Query, photos: Ints | None, kind: Kind | None) -> tuple[Kind, Ints, Floats]:
            if reading == "whole" or not query.phrases:
                query, kind = Query(query.text, query.text), "whole"
            encoded = ranker.encode(query if reading == "all" else replace(query, relations=()), kind)
            photos = top(ranker.rough(encoded, regions), _PHOTOS) if photos is None else photos
            return encoded.kind, photos, all_terms(ranker, encoded, self._records[photos])

        cosines = self._text.sentences([judged.query.scene for judged in self._captions]) @ regions.scenes.T
        likely = (cosines >= np.sort(cosines, 0)[-_SENTENCES]) | (
            cosines >= np.sort(cosines, 1)[:, -_SENTENCES, None]
        )
        statements = [
            (parse(s["sentence"]), np.array([self._judgements.row(s["photo"])])) for s in self._statements
        ]
        return {
            "spatial": [row(judged.query, None, None) for judged in self._spatial],
            "captions": [
                row(j.query, np.flatnonzero(m), "free") for j, m in zip(self._captions, likely, strict=True)
            ],
            "statements": [
                row(query, photo, "free" if kind_of(query) == "free" else "terse")
                for query, photo in statements
            ],
        }

    def figures(self, name: str, terms: Tabled, fusion: Fusion) -> Iterator[Figure]:
        scores = {test: np.full((len(rows), len(self._records)), -np.inf) for test, rows in terms.items()}
        for test, rows in terms.items():
            for number, (kind, photos, values) in enumerate(rows):
                scores[test][number, photos] = weighed(values, fusion.weights[kind])
        queries, rankings = (
            self._spatial + self._captions,
            np.argsort(-np.vstack([scores["spatial"], scores["captions"]])),
        )
        kinds = by_kind(
            queries, [measures(q, self._judgements, r, 0) for q, r in zip(queries, rankings, strict=True)]
        )
        for kind, figure in (
            ("pair", "mAP"),
            ("pair", "direction"),
            ("triple", "mAP"),
            ("count", "mAP"),
            ("caption", "R@1"),
        ):
            yield Figure(f"{name}: {kind}, {figure}", kinds[kind][figure], "%")
        owners = [self._judgements.row(next(iter(judged.relevant))) for judged in self._captions]
        firsts = scores["captions"][:, owners].argmax(0) == np.arange(len(owners))
        yield Figure(f"{name}: sentence ranking, R@1", 100 * firsts.mean(), "%")
        said, true = scores["statements"].max(-1), np.array([each["true"] for each in self._statements])
        yield Figure(f"{name}: statements, AUC", 100 * (said[true, None] > said[~true]).mean(), "%")


if __name__ == "__main__":
    main(measure)
