"""The best joint assignment of distinct regions to a query's phrases, in many photos at once.

This maximises the first paper's compatibility (Eq. 4) by a beam search, one phrase at a time, so the work
grows with the square of the phrases at most. Counts and absences are then tallied for each beam entry.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from deixis.models.boxes import area
from deixis.models.odds import log_sigmoid
from deixis.models.pooling.templates import Templates
from deixis.models.record import Floats, Ints
from deixis.models.regions import pick
from deixis.query.graph import Count, Phrase, Query, Relation
from deixis.query.ranking.geometry import measure, place_fit, relation_fit

_NEVER = np.float32(-60)
_SURE = 1 - 1e-4
_PROMINENCE = 0.2
_COUNTED_GAIN = 0.5  # log-odds that each candidate gains from one instance being there
_SPECK = 0.002  # of the frame: a thing of this size counts for half


@dataclass(frozen=True)
class Candidates:
    """K regions for each of P phrases in each of N photos."""

    regions: Ints  # (N, P, K)
    boxes: Floats  # (N, P, K, 4)
    logits: Floats  # (N, P, K): log-odds that the region is an instance, and no double of another


@dataclass(frozen=True)
class Assignment:
    chosen: dict[int, Ints]  # by phrase that must be there: (N,) its candidate
    boxes: dict[int, Floats]  # the same: (N, 4) that candidate's box
    places: dict[int, Floats]  # the same: (N,) log-probabilities, as are the rest
    relations: dict[Relation, Floats]
    tallies: dict[int, Floats]  # by phrase that is counted or ruled out
    instances: dict[int, Floats]  # by counted or plural phrase: (N, K) each candidate's probability
    pairs: dict[Relation, Floats]  # by relation of two phrases: (N, K, K), by subject and then by object


def is_required(phrase: Phrase) -> bool:
    return not phrase.negated and not (phrase.count and phrase.count.least == 0)


def prominence(boxes: Floats) -> Floats:
    """Return the log-weight by which people mean a large instance of a thing sooner than a speck."""
    return _PROMINENCE * np.log(area(boxes).clip(max=0.3))


def assign(query: Query, candidates: Candidates, templates: Templates, width: int) -> Assignment:
    return _Beam(query, candidates, templates).search(width)


class _Beam:
    def __init__(self, query: Query, candidates: Candidates, templates: Templates) -> None:
        self._query, self._candidates, self._templates = query, candidates, templates
        self._present = log_sigmoid(candidates.logits)
        self._places = [self._place(number, phrase) for number, phrase in enumerate(query.phrases)]
        self._pairs = {link: self._pair_fits(link) for link in query.relations if link.second_object is None}
        self._chosen: dict[int, Ints] = {}  # each (N, B)
        self._totals = np.zeros((len(candidates.logits), 1), np.float32)

    def search(self, width: int) -> Assignment:
        phrases, order = self._query.phrases, list(self._order())
        tallied, boxes = list(self._tallied()), self._candidates.boxes
        for number in order:
            totals = self._totals[..., None] + self._fits(number) + prominence(boxes[:, None, number])
            self._keep(totals, 1 if number == order[-1] and not tallied else width, number)
        if tallied and order:
            self._keep((self._totals + sum(map(self._tally, tallied)))[..., None], 1)
        chosen = {number: choice[:, 0] for number, choice in sorted(self._chosen.items())}
        boxes = {number: pick(self._candidates.boxes[:, number], chosen[number]) for number in chosen}
        return Assignment(
            chosen,
            boxes,
            {number: pick(self._places[number], choice) for number, choice in chosen.items()},
            {link: self._chosen_fit(link, chosen, boxes) for link in self._among(chosen)},
            {number: self._tally(number)[:, 0] for number in tallied},
            {n: np.exp(self._fits(n)[:, 0]) for n in chosen if phrases[n].count or phrases[n].plural},
            self._pairs,
        )

    def _pair_fits(self, link: Relation) -> Floats:
        """Return (N, K, K): how well each candidate subject stands in a relation to each candidate object."""
        # NumPy is quick only along a long, contiguous axis, so in memory the photos come last.
        boxes = self._candidates.boxes
        subjects, objects = (np.asfortranarray(boxes[:, end]) for end in (link.subject, link.object))
        ends = {link.subject: subjects[:, :, None], link.object: objects[:, None]}
        fits = relation_fit(link, ends, self._templates)
        return np.ascontiguousarray(np.broadcast_to(fits, (*subjects.shape[:2], objects.shape[1])))

    def _chosen_fit(self, link: Relation, chosen: dict[int, Ints], boxes: dict[int, Floats]) -> Floats:
        if link in self._pairs:
            return pick(pick(self._pairs[link], chosen[link.subject]), chosen[link.object])
        return relation_fit(link, boxes, self._templates)

    def _order(self) -> Iterator[int]:
        """Yield the required phrases with related ones in a row, so that relations prune the beam early."""
        left = [number for number, phrase in enumerate(self._query.phrases) if is_required(phrase)]
        done: set[int] = set()
        while left:
            ties = [len(self._among(done | {number})) for number in left]
            done.add(number := left.pop(ties.index(max(ties))))
            yield number

    def _tallied(self) -> Iterator[int]:
        """Yield the phrases that are counted or ruled out. In "no cup on a table" the cup stands for both."""
        phrases = self._query.phrases
        links = [link for link in self._query.relations if not is_required(phrases[link.subject])]
        partners = {end for link in links for end in link.ends[1:] if phrases[end].negated}
        return (
            n for n, phrase in enumerate(phrases) if (phrase.negated or phrase.count) and n not in partners
        )

    def _among(self, phrases: Iterable[int]) -> list[Relation]:
        within = set(phrases)
        return [link for link in self._query.relations if within.issuperset(link.ends)]

    def _place(self, number: int, phrase: Phrase) -> Floats:
        boxes = self._candidates.boxes[:, number]
        fit = place_fit(phrase, boxes)
        if phrase.extreme:  # the chance that no other instance outdoes it
            values = measure(phrase.extreme, boxes)
            rivals = np.exp(self._present[:, number] + fit)[:, None] * (values[:, None] > values[..., None])
            fit = fit + np.log1p(-_SURE * rivals).sum(-1)
        return fit

    def _fits(self, number: int) -> Floats:
        """Return (N, B, K): how well each candidate of a phrase goes with each beam entry's choices."""
        regions, boxes = self._candidates.regions, self._candidates.boxes
        fits = (self._present[:, number] + self._places[number])[:, None]
        others = {other: choice for other, choice in self._chosen.items() if other != number}
        for other, choice in others.items():
            fits = fits + _NEVER * (pick(regions[:, other], choice)[..., None] == regions[:, number, None])
        for link in self._among({number, *others}):
            if link in self._pairs and number == link.subject != link.object:
                fits = fits + pick(self._pairs[link].swapaxes(1, 2), others[link.object])
            elif link in self._pairs and number == link.object != link.subject:
                fits = fits + pick(self._pairs[link], others[link.subject])
            elif number in link.ends:
                ends = {e: pick(boxes[:, e], others[e])[:, :, None] for e in link.ends if e != number}
                fits = fits + relation_fit(link, ends | {number: boxes[:, number, None]}, self._templates)
        return fits

    def _keep(self, totals: Floats, width: int, number: int | None = None) -> None:
        """Make the best of (N, B, K) continuations the beam, with their choices for phrase `number`."""
        flat = totals.reshape(len(totals), -1)
        best = top(flat, width)
        entries, choices = np.divmod(best, totals.shape[-1])
        self._chosen = {other: pick(choice, entries) for other, choice in self._chosen.items()}
        if number is not None:
            self._chosen[number] = choices
        self._totals = pick(flat, best)

    def _tally(self, number: int) -> Floats:
        """Return the (N, B) log-probability that a phrase has the asked number of instances.

        For a phrase that has a chosen box, it is conditioned on there being at least one.
        """
        phrase, boxes = self._query.phrases[number], self._candidates.boxes
        fits = self._fits(number)
        if number in self._chosen:
            # Doubts about one photo's instances are shared: if the best is right, so are those like it.
            logits = self._candidates.logits[:, number]
            raised = logits + _COUNTED_GAIN - logits.max(-1, keepdims=True).clip(max=0)
            fits = fits + (log_sigmoid(raised) - self._present[:, number])[:, None]
        for link in self._query.relations:
            if link.subject == number not in self._chosen and not self._chosen.keys() >= set(link.ends[1:]):
                fits = fits + self._with_any(link)[:, None]
        chances = _SURE * np.exp(fits)
        if phrase.count:  # people do not count the specks in the background
            sizes = area(boxes[:, number, None])
            chances = chances * sizes / (sizes + _SPECK)
        chance = _within(chances, phrase.count or Count(1, None))
        if phrase.negated:
            chance = 1 - chance
        elif number in self._chosen:
            chance = chance / (-np.expm1(np.log1p(-chances).sum(-1))).clip(1e-6)
        return np.log(chance.clip(1e-6, 1))

    def _with_any(self, link: Relation) -> Floats:
        """Return (N, K): how well each candidate subject goes with its best partners, chosen or not."""
        boxes, present = self._candidates.boxes, self._present
        if link in self._pairs:
            return (self._pairs[link] + present[:, link.object, None]).max(-1)
        ends, fits = {link.subject: boxes[:, link.subject, :, None, None]}, np.float32(0)
        for place, end in enumerate(link.ends[1:]):
            axes = (1, 3) if place == 0 else (1, 2)
            ends[end] = np.expand_dims(boxes[:, end], axes)
            fits = fits + np.expand_dims(present[:, end], axes)
        return (fits + relation_fit(link, ends, self._templates)).max((-1, -2))


def top(values: Floats, count: int) -> Ints:
    """Return the places of the `count` highest values of the last axis, in no order."""
    if count == 1:
        return values.argmax(-1)[..., None]
    return np.argpartition(values, -min(count, values.shape[-1]), axis=-1)[..., -count:]


def _within(chances: Floats, count: Count) -> Floats:
    """Return the chance that `count` of the last axis's independent events happen (a Poisson binomial)."""
    last = min(count.least if count.most is None else count.most + 1, chances.shape[-1] + 1)
    numbers = np.zeros((last + 1, *chances.shape[:-1]), np.float32)  # the last stands for all beyond
    numbers[0] = 1
    for chance in np.moveaxis(chances, -1, 0):
        moving = numbers[:-1] * chance
        numbers[:-1] -= moving
        numbers[1:] += moving
    return numbers[count.least : None if count.most is None else last].sum(0)
