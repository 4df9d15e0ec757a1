"""Scores photos against a query from their records: roughly for many, and in full for few.

Scoring has two steps. Readers turn a photo's record into columns, such as one phrase's judged candidates,
that do not depend on the rest of the query. The query's terms are then computed from those columns alone.
"""

from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass, fields
from functools import cached_property, partial

import numpy as np
from numpy.typing import NDArray

from deixis.models.backbone.text_encoder import TextEncoder
from deixis.models.fusion import Fusion, Terms
from deixis.models.heads import Heads
from deixis.models.pooling.fragments import SpatialFragments
from deixis.models.pooling.templates import Templates
from deixis.models.record import REGIONS, SCENE_DIMS, Floats
from deixis.models.regions import Regions, scene_cosines, widen_scenes
from deixis.query.graph import Phrase, Query
from deixis.query.ranking.assignment import Assignment, Candidates, assign, top
from deixis.query.ranking.encoded_query import EncodedQuery
from deixis.query.ranking.geometry import place_fit
from deixis.query.ranking.instance_scores import InstanceScores
from deixis.query.ranking.layout import layout_terms, subject_terms
from deixis.query.ranking.photo_columns import Columns, PhotosInMemory, PhotoSource, Readers
from deixis.query.ranking.phrase_vectors import NAME, PhraseVectors
from deixis.query.ranking.terms import (
    COSINE_SCALE,
    BoundFragment,
    CellCosines,
    assignment_terms,
    bind_fragments,
    cell_texts,
    scene_terms,
)

ROUGH_CANDIDATES, ROUGH_BEAM = 4, 4
CANDIDATES, BEAM = 12, 24

Pin = Callable[[Candidates], Candidates]
"""Corrects the candidates with what is known of the photos, such as their named regions."""


@dataclass(frozen=True)
class Scored:
    """N photos' log-odds, with the terms that make them and the boxes that the terms were read from."""

    encoded: EncodedQuery
    sizes: NDArray[np.uint32]  # (N, 2): width and height in pixels
    terms: Terms
    shares: Terms  # each model's part of the log-odds
    candidates: Candidates | None
    assignment: Assignment | None
    fragments: list[BoundFragment]

    @cached_property
    def logits(self) -> Floats:
        return np.sum(list(self.shares.values()), 0)


class Ranker:
    def __init__(self, heads: Heads, text: TextEncoder) -> None:
        self.heads, self.text = heads, text
        self.templates, self.fusion = Templates.of(heads), Fusion.of(heads)
        self.instances = InstanceScores(heads, text)
        parts = heads.parts("fragments")
        self._embedding = (parts["weight"].astype(np.float32), parts["bias"]) if parts else None

    def encode(self, query: Query) -> EncodedQuery:
        return EncodedQuery.of(query, self.text, self._embedding)

    def prepare(self, queries: Iterable[Query]) -> None:
        """Run the text towers on many queries' phrases together, so that `encode` finds them remembered."""
        distinct = {(phrase.text, phrase.names): phrase for query in queries for phrase in query.phrases}
        PhraseVectors.of([*distinct.values()], self.text)

    def score(self, encoded: EncodedQuery, photos: Regions | PhotoSource, pin: Pin | None = None) -> Scored:
        """Score photos in full: PRN judges each phrase's proposals, and the cells are read under them."""
        query, texts, assignment = encoded.query, cell_texts(encoded), None
        keys = {name: ("cells", vectors.tobytes()) for name, vectors in texts.items()}
        readers = {keys[name]: partial(self._read_cells, vectors) for name, vectors in texts.items()}
        prn = "prn/instances" in self.heads.arrays
        read, terms, found = self._read(encoded, photos, CANDIDATES, prn, readers | {"rivals": _read_rivals})
        if found is not None:
            found = pin(found) if pin else found
            assignment = assign(query, found, self.templates, BEAM)
            terms |= assignment_terms(query, found, assignment)
        boxes = assignment.boxes if assignment else {}
        cells = CellCosines({name: read[key]["cosines"] for name, key in keys.items()}, **read["rivals"])
        fragments = bind_fragments(encoded, cells, boxes, self.instances.average_photo)
        for fragment in fragments:
            terms |= {name: terms.get(name, 0) + values for name, values in fragment.terms.items()}
        terms |= subject_terms(query, boxes)
        shares = self.fusion.shares(terms, encoded.verbosity)
        return Scored(encoded, read["frame"]["sizes"], terms, shares, found, assignment, fragments)

    def rough(self, encoded: EncodedQuery, photos: Regions | PhotoSource, pin: Pin | None = None) -> Floats:
        """Return (N,) approximate log-odds, from a few candidates and no network."""
        _, terms, found = self._read(encoded, photos, ROUGH_CANDIDATES, False, {})
        return self._rough_logits(encoded, terms, pin(found) if pin and found else found, ROUGH_BEAM)

    def rough_from(
        self, encoded: EncodedQuery, found: Candidates | None, cosines: Floats, beam: int
    ) -> Floats:
        """Return the rough score with no record, from detector logits and the products with `probes`."""
        own = len(encoded.scene)
        if found is not None:
            found = self._by_rule(encoded.phrases, found, cosines[:, own:])
        terms = scene_terms(encoded, cosines[:, :own], self.instances.average_photo)
        return self._rough_logits(encoded, terms, found, beam)

    def probes(self, encoded: EncodedQuery) -> Floats:
        """Return the vectors whose products with a whole photo are all that the rough score needs of it.

        They are those of the query's scene terms, the average noun, and each name of each phrase.
        """
        return np.vstack([*encoded.scene.values(), self._rule_probes(encoded.phrases)])

    def scene_query(self, encoded: EncodedQuery) -> Floats:
        """Return the vector whose product with a whole photo is its part of the rough score."""
        vectors = encoded.scene | {"other_words_cells": encoded.scene.get("other_words", 0)}
        weighted = (self.fusion.weight(term, encoded.verbosity) * vector for term, vector in vectors.items())
        return COSINE_SCALE * np.asarray(sum(weighted, np.zeros(SCENE_DIMS, np.float32)))

    def _read(
        self, encoded: EncodedQuery, photos: Regions | PhotoSource, least: int, prn: bool, others: Readers
    ) -> tuple[dict[Hashable, Columns], Terms, Candidates | None]:
        """Return all the columns, the terms of the whole photo, and `least` or more candidates a phrase."""
        query, count = encoded.query, _candidate_count(encoded.query, least)
        layout = "layout", query.shape, query.empty, query.close_up
        readers, keys = {**others, "frame": _read_frame}, []
        if any(layout[1:]):
            readers[layout] = partial(layout_terms, query)
        for number, phrase in enumerate(query.phrases):
            vectors = encoded.phrases.taken(np.array([number]))
            keys.append((prn, count, phrase.box and (phrase.box, phrase.position), *_as_bytes(vectors)))
            readers[keys[-1]] = partial(self._read_candidates, phrase, vectors, count, prn)
        read = (PhotosInMemory(photos) if isinstance(photos, Regions) else photos).read(readers)
        texts = np.array([*encoded.scene.values()], np.float32).reshape(-1, SCENE_DIMS)
        cosines = scene_cosines(*widen_scenes(read["frame"]["scenes"]), texts)
        terms = scene_terms(encoded, cosines, self.instances.average_photo) | read.get(layout, {})
        return read, terms, _joined([read[key] for key in keys]) if keys else None

    def _read_candidates(
        self, phrase: Phrase, vectors: PhraseVectors, count: int, prn: bool, photos: Regions
    ) -> Columns:
        """Return the fields of one phrase's `Candidates`, judged by PRN or by the quick rule."""
        # The regions near a sketched box are preferred, and need not be the clearest.
        preference = place_fit(phrase, photos.boxes)[:, None] / 3 if phrase.box else np.zeros(1, np.float32)
        if prn:
            found = self.instances.by_prn(vectors, photos, count, preference)
        else:
            logits = vectors.logits(photos)
            chosen = top(logits + preference, count)
            found = Candidates(chosen, photos.boxes_at(chosen), np.take_along_axis(logits, chosen, -1))
            found = self._by_rule(vectors, found, photos.cosines(self._rule_probes(vectors)))
        return vars(found)

    def _read_cells(self, texts: Floats, photos: Regions) -> Columns:
        projected = texts @ self.text.vocabulary.axes
        return {"cosines": SpatialFragments(photos.records).cosines(photos.cosines(texts), projected)}

    def _rough_logits(
        self, encoded: EncodedQuery, terms: Terms, found: Candidates | None, beam: int
    ) -> Floats:
        if found is not None:
            if "other_words" in terms:  # with no cells read, the whole photo stands in for them
                terms["other_words_cells"] = terms["other_words"]
            assignment = assign(encoded.query, found, self.templates, beam)
            terms |= assignment_terms(encoded.query, found, assignment)
            terms |= subject_terms(encoded.query, assignment.boxes)
        return self.fusion.logits(terms, encoded.verbosity)

    def _rule_probes(self, phrases: PhraseVectors) -> Floats:
        names = phrases.scene[:, :, NAME].reshape(-1, SCENE_DIMS)
        return np.vstack([self.instances.proposer.average_noun, names])

    def _by_rule(self, phrases: PhraseVectors, found: Candidates, cosines: Floats) -> Candidates:
        """Rescore the detector's candidates, given the photos' `cosines` with `_rule_probes`."""
        scene = self.instances.scene_features(phrases, phrases.best(cosines[:, 1:]), cosines[:, :1])
        return self.instances.by_rule(found, scene)


def _read_frame(photos: Regions) -> Columns:
    return {"sizes": photos.sizes.copy(), "scenes": photos.records["scene"]}


def _read_rivals(photos: Regions) -> Columns:
    fragments = SpatialFragments(photos.records)
    return {"rivals": fragments.rivals, "computed": fragments.computed}


def _as_bytes(vectors: PhraseVectors) -> list[bytes]:
    return [getattr(vectors, field.name).tobytes() for field in fields(vectors)]


def _joined(phrases: list[Columns]) -> Candidates:
    """Return the candidates of several phrases, each of which was judged alone, as those of one query."""
    found = Candidates(**{name: np.concatenate([one[name] for one in phrases], 1) for name in phrases[0]})
    found.regions[..., -1] = -1 - np.arange(len(phrases))  # stuff takes no region from another phrase
    return found


def _candidate_count(query: Query, least: int) -> int:
    """Return enough regions for every phrase to have its own, and for a count to be exceeded."""
    counts = [phrase.count.most or phrase.count.least for phrase in query.phrases if phrase.count]
    spare = least // 2
    return min(REGIONS, max(least, len(query.phrases) + spare, *(count + spare for count in counts)))
