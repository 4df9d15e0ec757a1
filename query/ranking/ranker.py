"""Scores photos against a query from their stored regions: roughly for many, and fully for few."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from deixis.models.backbone.text_encoder import TextEncoder
from deixis.models.fusion import Fusion, Kind, Terms
from deixis.models.heads import Heads
from deixis.models.pooling.templates import Templates
from deixis.models.record import SCENE_DIMS, Floats
from deixis.models.regions import Regions
from deixis.query.graph import Query
from deixis.query.grounding.grounder import Grounder
from deixis.query.grounding.mentions import Mentions, Sentence
from deixis.query.ranking.assignment import Assignment, Candidates, assign, is_required
from deixis.query.ranking.candidates import Unaries, detected, how_many
from deixis.query.ranking.encoded_query import Encoded
from deixis.query.ranking.fragments import Bound, bind, fragments_of
from deixis.query.ranking.terms import assignment_terms, grounding_term, scene_terms

ROUGH_CANDIDATES, ROUGH_BEAM = 4, 4
CANDIDATES, BEAM = 12, 24
_NO_MATCH = -3.0

PARTS = ("cooccurrence", "fragments", "pin", "irn", "prn")
"""The terms that cost a model's run. Each is computed only where the fusion gives it a weight."""


@dataclass(frozen=True)
class Scored:
    logits: Floats  # (N,)
    terms: Terms
    candidates: Candidates | None = None
    assignment: Assignment | None = None
    bound: Bound | None = None


class Ranker:
    def __init__(self, heads: Heads, text: TextEncoder) -> None:
        self.heads, self.text = heads, text
        self.templates, self.unaries, self.fusion = Templates.of(heads), Unaries.of(heads), Fusion.of(heads)
        self.parts = [part for part in PARTS if ("compatibility" if part == PARTS[0] else part) in heads]

    def encode(self, query: Query, kind: Kind | None = None) -> Encoded:
        encoded = Encoded.of(query, self.text, kind)
        if encoded.kind not in ("terse", "free") or encoded.whole is None or not self._sentences:
            return encoded
        weight, bias = self._sentences
        return replace(encoded, whole=encoded.whole + weight @ encoded.whole + bias)

    @cached_property
    def _sentences(self) -> list[Floats]:
        """The fragment embeddings' map for whole sentences."""
        parts = self.heads.parts("fragments")
        return [parts[name].astype(np.float32) for name in ("weight", "bias") if name in parts]

    def probes(self, encoded: Encoded) -> Floats:
        """(P + 2, SCENE_DIMS): a photo's whole-photo vector matters only by its products with these."""
        whole = np.zeros(SCENE_DIMS, np.float32) if encoded.whole is None else encoded.whole
        return np.vstack([encoded.themes, self.unaries.parts["noun"], whole])

    def rough(self, encoded: Encoded, regions: Regions) -> Floats:
        """(N,) log-odds from a few candidates and no network."""
        found = detected(encoded, regions, how_many(encoded.query, ROUGH_CANDIDATES))
        return self.judge(encoded, found, self._cosines(encoded, regions), ROUGH_BEAM)

    def judge(self, encoded: Encoded, found: Candidates | None, cosines: Floats, width: int) -> Floats:
        """The rough score, from what `detected` gives and the photos' products with `probes`."""
        terms = scene_terms(encoded, cosines[:, -1])
        if found is not None:
            themes = self.unaries.themes(encoded, cosines)
            rule = self.unaries.by_rule(found, themes)
            found = self._with_frames(encoded.query, found, rule.copy(), themes)
            assignment = assign(encoded.query, found, self.templates, width)
            terms |= assignment_terms(encoded, found, assignment, rule)
        return self.fusion.logits(encoded.kind, terms)

    def score(self, encoded: Encoded, regions: Regions, parts: Collection[str] | None = None) -> Scored:
        """`parts` names the costly terms to compute, whether or not they have a weight."""
        query, cosines = encoded.query, self._cosines(encoded, regions)
        terms = scene_terms(encoded, cosines[:, -1])
        assignment = bound = None
        if (found := detected(encoded, regions, how_many(query, CANDIDATES))) is not None:
            themes = self.unaries.themes(encoded, cosines)
            rule, logits = (
                self.unaries.by_rule(found, themes),
                self.unaries.verified(encoded, regions, found, themes),
            )
            found = self._with_frames(query, found, logits, themes)
            assignment = assign(query, found, self.templates, BEAM)
            terms |= assignment_terms(encoded, found, assignment, rule)
        required = [number for number, phrase in enumerate(query.phrases) if is_required(phrase)]
        wanted = self.fusion.weights[encoded.kind] if parts is None else parts
        parts = [part for part in self.parts if part in wanted and required]
        if "cooccurrence" in parts:
            terms["cooccurrence"] = self.unaries.cooccurrence(encoded, regions)[:, required].mean(-1)
        if "fragments" in parts:
            bound = bind(self.heads, fragments_of(query), encoded.means, regions)
            terms["fragments"] = bound.total
        if stages := [stage for stage in ("pin", "irn", "prn") if stage in parts]:
            sentence = Sentence(query.text, [query.phrases[number] for number in required])
            mentions = Mentions.of([sentence], [0], self.text).in_each(len(regions))
            grounder = Grounder(self.heads, mentions, regions)
            terms |= {stage: grounding_term(grounder, stage, len(regions)) for stage in stages}
        return Scored(self.fusion.logits(encoded.kind, terms), terms, found, assignment, bound)

    def _cosines(self, encoded: Encoded, regions: Regions) -> Floats:
        # Not a matrix product, which would wake BLAS threads that then spin on the search's cores.
        return np.vecdot(regions.scenes[:, None], self.probes(encoded))

    def _with_frames(self, query: Query, found: Candidates, logits: Floats, themes: Floats) -> Candidates:
        """Where the whole photo says more than any region does, the best candidate takes its word.

        If that candidate was no match at all, the phrase is bound to the whole frame.
        """
        found = Candidates(found.regions.copy(), found.boxes.copy(), logits)
        for number in unplaced(query):
            whole = self.unaries.as_place(themes[:, number])
            best, own = logits[:, number].argmax(-1), logits[:, number].max(-1)
            logits[np.arange(len(best)), number, best] = np.maximum(own, whole)
            rows = np.flatnonzero(own < np.minimum(whole, _NO_MATCH))
            found.boxes[rows, number, best[rows]] = 0, 0, 1, 1
            found.regions[rows, number, best[rows]] = -1 - number
        return found


def unplaced(query: Query) -> list[int]:
    """The phrases of which nothing is asked but that they are there, or are not."""
    linked = {end for link in query.relations for end in (link.subject, link.object, link.second_object)}
    return [
        number
        for number, phrase in enumerate(query.phrases)
        if number not in linked and not (phrase.position or phrase.count or phrase.extreme or phrase.box)
    ]
