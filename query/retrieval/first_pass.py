"""Narrows all the photos in the FAISS files to the few that are worth reading, with no record read.

Nearest neighbours do not answer a conjunction, since each phrase's best photos seldom hold the others. So
each phrase is searched deeply, and what it gains is summed into one score a photo. The best of those get the
ranker's rough score, from the boxes and logits that the FAISS files gave.
"""

from concurrent.futures import Executor
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from deixis.indexer.ann.entries import SCENE_ENTRIES, Numbers
from deixis.indexer.ann.segment_searcher import Depth
from deixis.models.record import Floats
from deixis.query.graph import Query
from deixis.query.ranking.assignment import Candidates, is_required
from deixis.query.ranking.encoded_query import EncodedQuery
from deixis.query.ranking.phrase_vectors import NAME
from deixis.query.ranking.ranker import Ranker
from deixis.query.ranking.terms import COSINE_SCALE
from deixis.query.retrieval.coarse_candidates import coarse_candidates
from deixis.query.retrieval.phrase_search import PhraseProbes, PhraseResults, PhraseSearchCache, Valuation

# For a million photos. Depth grows as there are fewer, by this power, since their best then lie deeper.
_GROWTH, _DEEPEST = 0.4, 4
_ALONE = Depth(0.04, 0.15, -1.2)
_JOINT = Depth(0.07, 0.3, -1.2)
_SKETCHED = Depth(0.15, 1.0, -2.0)
_SCENE = Depth(0.05)
_LOWER = 0.4  # logits, for each e-fold of effort

_WIDER = 6  # photos that get a rough score for each that is read
_BEAM = 2
_CHUNK = 2048


@dataclass(frozen=True)
class FirstPass:
    searches: PhraseSearchCache
    encoded: EncodedQuery
    ranker: Ranker
    pool: Executor

    def narrow(
        self, allowed: NDArray[np.bool_], count: int, effort: int, photos: int | None = None
    ) -> tuple[Numbers, Floats]:
        """Return the `count` likeliest allowed photos, and how near each came to being cut, from 0 to 1.

        An `effort` above 1 searches each phrase more deeply. The depth suits the number of allowed
        photos, or else `photos`: a deeper search of the whole index for one person's few would be slow.
        """
        encoded, query, photos = self.encoded, self.encoded.query, photos or int(np.count_nonzero(allowed))
        judged = max(count, _WIDER * count * 3 // max(3, len(query.phrases)))
        valuation = Valuation.of(self.ranker, encoded.verbosity)

        def scaled(depth: Depth) -> Depth:
            factor = max((1e6 / photos) ** _GROWTH * effort**0.7, judged / photos / depth.least)
            # In steps, so that cached results go on serving while an index grows.
            factor = 1.25 ** np.round(np.log(factor) / np.log(1.25))
            least, most = (min(factor * share, _DEEPEST) for share in (depth.least, depth.most))
            return Depth(least, most, depth.clear - _LOWER * np.log(effort))

        def search(number: int) -> PhraseResults:
            depth = scaled(_depth(query, number))
            return self.searches.search(query.phrases[number], self._probes(number), depth, valuation)

        searching = self.pool.map(search, range(len(query.phrases)))
        totals = self._scene_totals(scaled(_SCENE))
        results = list(searching)
        self._add_gains(totals, results)
        numbers = _highest(totals, allowed, judged)
        best = np.argsort(-self._rough_scores(results, numbers))[:count]
        ahead = np.searchsorted(np.sort(-totals[numbers]), -totals[numbers[best]], "right")
        risks = np.maximum(ahead / judged, np.arange(len(best)) / count)
        return numbers[best], risks

    def _probes(self, number: int) -> PhraseProbes:
        vectors, instances = self.encoded.phrases.taken(np.array([number])), self.ranker.instances
        names = vectors.detector[0, : len(self.encoded.query.phrases[number].names), NAME]
        stuff = COSINE_SCALE * instances.stuff_rule[:2].sum() * vectors.scene[0, :, NAME].mean(0)
        return PhraseProbes(names, *instances.context_rule(vectors), stuff * self._may_be_stuff(number))

    def _may_be_stuff(self, number: int) -> bool:
        """Return whether to look for a phrase in whole photos too, as a sentence's search already does."""
        query, phrase = self.encoded.query, self.encoded.query.phrases[number]
        return not (
            number in query.related or phrase.count or phrase.box or "other_words" in self.encoded.scene
        )

    def _scene_totals(self, depth: Depth) -> Floats:
        """Return, by number, how far the whole photo raises the log-odds over a photo that is not found."""
        encoded, segments = self.encoded, self.searches.segments
        totals = np.zeros(segments.end, np.float32)
        if encoded.scene.keys() - {"nouns"}:
            vector = self.ranker.scene_query(encoded)
        elif not any(map(is_required, encoded.query.phrases)):
            # With nothing to find, take the photos that are least like what is ruled out.
            vector = -encoded.phrases.scene[:, :, NAME].sum((0, 1))
        else:
            return totals
        if vector.any():
            scenes = segments.search(SCENE_ENTRIES, vector[None], depth)
            totals[scenes.photos] = scenes.products - scenes.unseen
        return totals

    def _add_gains(self, totals: Floats, results: list[PhraseResults]) -> None:
        query, related = self.encoded.query, self.encoded.query.related
        weight = self.ranker.fusion.weight("prn", self.encoded.verbosity)
        for number, (phrase, found) in enumerate(zip(query.phrases, results, strict=True)):
            if is_required(phrase):
                np.add.at(totals, found.photos, weight * found.gains)
            elif (
                number not in related and not phrase.count
            ):  # else only its box tells whether it is ruled out
                np.subtract.at(totals, found.photos, found.gains)

    def _rough_scores(self, results: list[PhraseResults], numbers: Numbers) -> Floats:
        segments, probes = self.searches.segments, self.ranker.probes(self.encoded)
        pending = self.pool.submit(segments.cosines, numbers, probes)
        if not results:
            return self.ranker.rough_from(self.encoded, None, pending.result(), _BEAM)
        found, cosines = (
            coarse_candidates(self.encoded.query, results, numbers, segments.end),
            pending.result(),
        )

        def score(start: int) -> Floats:
            rows = slice(start, start + _CHUNK)
            chunk = Candidates(found.regions[rows], found.boxes[rows], found.logits[rows])
            return self.ranker.rough_from(self.encoded, chunk, cosines[rows], _BEAM)

        return np.concatenate(list(self.pool.map(score, range(0, len(numbers), _CHUNK))))


def _depth(query: Query, number: int) -> Depth:
    phrase = query.phrases[number]
    if phrase.box:
        return _SKETCHED
    return _JOINT if len(query.phrases) > 1 or phrase.position or phrase.count or phrase.extreme else _ALONE


def _highest(totals: Floats, allowed: NDArray[np.bool_], count: int) -> Numbers:
    """Return the best allowed photos' numbers, ascending. A sampled threshold spares sorting all of them."""
    step = max(1, count // 200)
    sample = np.sort(totals[::step][allowed[::step]])[-2 * count // step :]
    numbers = np.flatnonzero(allowed & (totals >= sample.min(initial=np.inf)))
    if len(numbers) < count:
        numbers = np.flatnonzero(allowed)
    return np.sort(numbers[np.argsort(-totals[numbers])[:count]])
