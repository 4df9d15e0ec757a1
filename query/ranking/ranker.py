"""Scores photos against a query from their records: roughly for many, and in full for few."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from deixis.models.backbone.text_encoder import TextEncoder
from deixis.models.fusion import Fusion, Terms
from deixis.models.heads import Heads
from deixis.models.pooling.templates import Templates
from deixis.models.record import REGIONS, SCENE_DIMS, Floats
from deixis.models.regions import Regions
from deixis.query.graph import Query
from deixis.query.ranking.assignment import Assignment, Candidates, assign, top
from deixis.query.ranking.encoded_query import EncodedQuery
from deixis.query.ranking.geometry import place_fit
from deixis.query.ranking.instance_scores import InstanceScores
from deixis.query.ranking.layout import layout_terms
from deixis.query.ranking.phrase_vectors import NAME
from deixis.query.ranking.terms import (
    COSINE_SCALE,
    BoundFragment,
    assignment_terms,
    bind_fragments,
    scene_terms,
)

ROUGH_CANDIDATES, ROUGH_BEAM = 4, 4
CANDIDATES, BEAM = 12, 24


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

    def score(self, encoded: EncodedQuery, photos: Regions) -> Scored:
        """Score photos in full: PRN judges each phrase's proposals, and the cells are read under them."""
        query, cosines = encoded.query, photos.cosines(self.probes(encoded))
        terms, found, assignment = self._scene_terms(encoded, cosines), None, None
        if query.phrases:
            count, preference = _candidate_count(query, CANDIDATES), _sketch_preference(query, photos)
            if "prn" in self.heads:
                found = self.instances.by_prn(encoded.phrases, photos, count, preference)
            else:
                found = self._by_rule(encoded, _detected(encoded, photos, count), cosines)
            assignment = assign(query, found, self.templates, BEAM)
            terms |= assignment_terms(query, found, assignment, self.templates)
        boxes, average_photo = assignment.boxes if assignment else {}, self.instances.average_photo
        fragments = bind_fragments(encoded, photos, boxes, self.text.vocabulary, average_photo)
        for fragment in fragments:
            terms |= {name: terms.get(name, 0) + values for name, values in fragment.terms.items()}
        terms |= layout_terms(query, photos, boxes)
        shares = self.fusion.shares(terms, encoded.verbosity)
        return Scored(encoded, photos.sizes.copy(), terms, shares, found, assignment, fragments)

    def rough(self, encoded: EncodedQuery, photos: Regions) -> Floats:
        """Return (N,) approximate log-odds, from a few candidates and no network."""
        query, found = encoded.query, None
        if query.phrases:
            found = _detected(encoded, photos, _candidate_count(query, ROUGH_CANDIDATES))
        terms, boxes = self._rough_terms(encoded, found, photos.cosines(self.probes(encoded)), ROUGH_BEAM)
        return self.fusion.logits(terms | layout_terms(query, photos, boxes), encoded.verbosity)

    def rough_from(
        self, encoded: EncodedQuery, found: Candidates | None, cosines: Floats, beam: int
    ) -> Floats:
        """Return the rough score with no record, from detector logits and the products with `probes`."""
        return self.fusion.logits(self._rough_terms(encoded, found, cosines, beam)[0], encoded.verbosity)

    def probes(self, encoded: EncodedQuery) -> Floats:
        """Return the vectors whose products with a whole photo are all that the rough score needs of it.

        They are those of the query's scene terms, the average noun, and each name of each phrase.
        """
        names = encoded.phrases.scene[:, :, NAME].reshape(-1, SCENE_DIMS)
        return np.vstack([*encoded.scene.values(), self.instances.proposer.average_noun, names])

    def scene_query(self, encoded: EncodedQuery) -> Floats:
        """Return the vector whose product with a whole photo is its part of the rough score."""
        vectors = encoded.scene | {"other_words_cells": encoded.scene.get("other_words", 0)}
        weighted = (self.fusion.weight(term, encoded.verbosity) * vector for term, vector in vectors.items())
        return COSINE_SCALE * sum(weighted, np.zeros(SCENE_DIMS, np.float32))

    def _scene_terms(self, encoded: EncodedQuery, cosines: Floats) -> Terms:
        return scene_terms(encoded, cosines[:, : len(encoded.scene)], self.instances.average_photo)

    def _rough_terms(
        self, encoded: EncodedQuery, found: Candidates | None, cosines: Floats, beam: int
    ) -> tuple[Terms, dict[int, Floats]]:
        terms = self._scene_terms(encoded, cosines)
        if found is None:
            return terms, {}
        if "other_words" in terms:  # with no cells read, the whole photo stands in for those under the boxes
            terms["other_words_cells"] = terms["other_words"]
        found = self._by_rule(encoded, found, cosines)
        assignment = assign(encoded.query, found, self.templates, beam)
        return terms | assignment_terms(encoded.query, found, assignment, self.templates), assignment.boxes

    def _by_rule(self, encoded: EncodedQuery, found: Candidates, cosines: Floats) -> Candidates:
        average, names = cosines[:, len(encoded.scene), None], cosines[:, len(encoded.scene) + 1 :]
        scene = self.instances.scene_features(encoded.phrases, encoded.phrases.best(names), average)
        return self.instances.by_rule(found, scene)


def _candidate_count(query: Query, least: int) -> int:
    """Return enough regions for every phrase to have its own, and for a count to be exceeded."""
    counts = [phrase.count.most or phrase.count.least for phrase in query.phrases if phrase.count]
    spare = least // 2
    return min(REGIONS, max(least, len(query.phrases) + spare, *(count + spare for count in counts)))


def _sketch_preference(query: Query, photos: Regions) -> Floats:
    """Return (N, P, REGIONS) logits for the regions near a sketched box, which need not be the clearest."""
    preference = np.zeros((len(photos), len(query.phrases), REGIONS), np.float32)
    for number, phrase in enumerate(query.phrases):
        if phrase.box:
            preference[:, number] = place_fit(phrase, photos.boxes) / 3
    return preference


def _detected(encoded: EncodedQuery, photos: Regions, count: int) -> Candidates:
    """Return each phrase's best regions, with the detector's logits."""
    logits = encoded.phrases.logits(photos)
    chosen = top(logits + _sketch_preference(encoded.query, photos), count)
    return Candidates(chosen, photos.boxes_at(chosen), np.take_along_axis(logits, chosen, -1))
