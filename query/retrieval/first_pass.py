"""From all published photos to the few worth reading, with no record read.

Nearest neighbours do not answer a conjunction, since each phrase's best photos seldom hold the others. So
each phrase is searched deeply, and its evidence is summed into one score a photo. The best of those are
judged by the ranker's own rule, on the boxes and logits that the FAISS files gave.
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
from deixis.query.ranking.encoded_query import Encoded
from deixis.query.ranking.ranker import Ranker, unplaced
from deixis.query.retrieval.coarse_candidates import sighted
from deixis.query.retrieval.phrase_search import Evidence, Witness

# For a million photos. Depth grows as there are fewer, by this power, since their best then lie deeper.
_GROWTH, _DEEPEST = 0.4, 4
_ALONE = Depth(0.04, 0.15, -1.2)
_JOINT = Depth(0.07, 0.3, -1.2)
_SKETCHED = Depth(0.15, 1.0, -2.0)
_SCENE = Depth(0.05)
_LOWER = 0.4  # logits, for each e-fold of effort

_WIDER = 6  # photos judged for each that is read
_BEAM = 2
_CHUNK = 2048


@dataclass(frozen=True)
class Funnel:
    witness: Witness
    encoded: Encoded
    ranker: Ranker
    pool: Executor

    def narrow(self, allowed: NDArray[np.bool_], count: int, effort: int) -> dict[int, float]:
        """The `count` likeliest allowed photos, and how near each came to being cut, from 0 to 1.

        More `effort` than 1 searches each phrase more deeply.
        """
        encoded, phrases, photos = self.encoded, self.encoded.query.phrases, np.count_nonzero(allowed)
        judged = max(count, _WIDER * count * 3 // max(3, len(phrases)))

        def scaled(depth: Depth) -> Depth:
            factor = max((1e6 / photos) ** _GROWTH * effort**0.7, judged / photos / depth.least)
            # In steps, so that remembered evidence serves while an index grows.
            factor = 1.25 ** np.round(np.log(factor) / np.log(1.25))
            least, most = (min(factor * share, _DEEPEST) for share in (depth.least, depth.most))
            return Depth(least, most, depth.clear - _LOWER * np.log(effort))

        def evidence(number: int) -> Evidence:
            vectors, depth = encoded.vectors[encoded.owners == number], scaled(_depth(encoded.query, number))
            theme = encoded.themes[number] * (number in unplaced(encoded.query))
            return self.witness.evidence(phrases[number], vectors, theme, depth)

        gathering = self.pool.map(evidence, range(len(phrases)))
        totals = self._scene_totals(scaled(_SCENE))
        found = list(gathering)
        self._add(totals, found)
        numbers = _best(totals, allowed, judged)
        best = np.argsort(-self._judge(found, numbers))[:count]
        ahead = np.searchsorted(np.sort(-totals[numbers]), -totals[numbers[best]], "right")
        risks = np.maximum(ahead / judged, np.arange(len(best)) / count)
        return dict(zip(numbers[best].tolist(), risks.tolist(), strict=True))

    def _scene_totals(self, depth: Depth) -> Floats:
        """By number, how far a photo's log-odds should exceed those of one in which nothing was seen."""
        encoded, published = self.encoded, self.witness.published
        totals = np.zeros(published.end, np.float32)
        if encoded.whole is not None:
            vector = 100 * self.ranker.fusion.weights[encoded.kind]["scene"] * encoded.whole
        elif not any(map(is_required, encoded.query.phrases)):
            vector = -encoded.themes.sum(0)  # with nothing to find, the photos least like what is ruled out
        else:
            return totals
        if vector.any():
            scenes = published.search(SCENE_ENTRIES, vector[None], depth)
            totals[scenes.photos] = scenes.products - scenes.unseen
        return totals

    def _add(self, totals: Floats, found: list[Evidence]) -> None:
        query, weight = self.encoded.query, self.ranker.fusion.weights[self.encoded.kind].get("objects", 0)
        related = {end for link in query.relations for end in (link.subject, link.object, link.second_object)}
        for number, (phrase, evidence) in enumerate(zip(query.phrases, found, strict=True)):
            if is_required(phrase):
                np.add.at(totals, evidence.photos, weight * evidence.gains)
            elif number not in related and not phrase.count:  # else only the rule can tell what is ruled out
                np.subtract.at(totals, evidence.photos, evidence.gains)

    def _judge(self, found: list[Evidence], numbers: Numbers) -> Floats:
        published, probes = self.witness.published, self.ranker.probes(self.encoded)
        cosines = self.pool.submit(published.cosines, numbers, probes)
        if not found:
            return self.ranker.judge(self.encoded, None, cosines.result(), _BEAM)
        seen, products = sighted(self.encoded.query, found, numbers, published.end), cosines.result()

        def judge(start: int) -> Floats:
            rows = slice(start, start + _CHUNK)
            chunk = Candidates(seen.regions[rows], seen.boxes[rows], seen.logits[rows])
            return self.ranker.judge(self.encoded, chunk, products[rows], _BEAM)

        return np.concatenate(list(self.pool.map(judge, range(0, len(numbers), _CHUNK))))


def _depth(query: Query, number: int) -> Depth:
    phrase = query.phrases[number]
    if phrase.box:
        return _SKETCHED
    return _JOINT if len(query.phrases) > 1 or phrase.position or phrase.count or phrase.extreme else _ALONE


def _best(totals: Floats, allowed: NDArray[np.bool_], count: int) -> Numbers:
    """Ascending. A threshold from a sample spares sorting the many photos that have no chance."""
    step = max(1, count // 200)
    sample = np.sort(totals[::step][allowed[::step]])[-2 * count // step :]
    numbers = np.flatnonzero(allowed & (totals >= sample.min(initial=np.inf)))
    if len(numbers) < count:
        numbers = np.flatnonzero(allowed)
    return np.sort(numbers[np.argsort(-totals[numbers])[:count]])
