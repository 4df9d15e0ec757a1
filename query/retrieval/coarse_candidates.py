"""Turns the entries that FAISS found into the candidates that the ranker's rough score takes."""

from collections import Counter

import numpy as np

from deixis.indexer.ann.entries import Numbers, unpack_boxes
from deixis.query.graph import Query
from deixis.query.ranking.assignment import Candidates
from deixis.query.retrieval.phrase_search import PhraseResults

_MOST_CANDIDATES = 8
_FRAME = 0xFFFF0000  # the box of a thing that was not seen


def coarse_candidates(query: Query, found: list[PhraseResults], numbers: Numbers, end: int) -> Candidates:
    """Return each phrase's best entries in some photos, padded with guesses. A box names its region."""
    counts = [phrase.count.most or phrase.count.least for phrase in query.phrases if phrase.count]
    repeats = Counter(phrase.names for phrase in query.phrases).values()
    slots = min(_MOST_CANDIDATES, 1 + max([*counts, *repeats]))
    shape = len(numbers), len(found), slots
    regions = np.broadcast_to(-1 - np.arange(len(found) * slots).reshape(slots, -1).T, shape).copy()
    boxes, logits = np.full(shape, _FRAME, np.uint32), np.empty(shape, np.float32)
    wanted, rows_of = np.zeros(end, bool), np.empty(end, np.int32)
    wanted[numbers], rows_of[numbers] = True, np.arange(len(numbers))
    for number, results in enumerate(found):
        entries = results.entries
        logits[:, number] = entries.unseen - np.arange(slots)
        chosen = np.flatnonzero(wanted.take(entries.photos))
        rows = rows_of[entries.photos[chosen]]
        order = np.argsort(
            64.0 * rows - results.appeal[chosen].clip(-30, 30)
        )  # by photo, and then best first
        chosen, rows, places = chosen[order], rows[order], np.arange(len(order))
        places -= np.maximum.accumulate(places * (np.diff(rows, prepend=-1) > 0))
        kept = places < slots
        at, chosen = (rows[kept], number, places[kept]), chosen[kept]
        regions[at] = boxes[at] = entries.boxes[chosen]
        logits[at] = entries.products[chosen]
    return Candidates(regions, unpack_boxes(boxes), logits)
