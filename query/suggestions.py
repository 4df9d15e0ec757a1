"""Suggests queries from what indexes hold: their people, places, keywords, taught words and things."""

import math
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import chain, islice, permutations, zip_longest
from threading import Lock
from typing import Literal, NamedTuple

import numpy as np

from deixis.indexer.browsing.catalogue import catalogue
from deixis.indexer.metadata.terms import fold
from deixis.models.boxes import area
from deixis.models.regions import Regions
from deixis.query.engine import Engine
from deixis.query.language.english.lexicon import DETERMINERS, PAIRED
from deixis.query.teaching.learning import sample_photos
from deixis.query.teaching.naming import name_regions

type Kind = Literal["example", "person", "place", "keyword", "word", "thing"]

_SAMPLED, _CHUNK = 1_000, 50  # photos in which things are looked for, and how many at a time
_GROWTH = 1.1  # the factor by which an index grows or shrinks before it is sampled again
_SURE = 2.0  # log-odds
_SMALLEST = 0.005  # of the frame
_LONGEST = 4  # words that are completed as one name
_EXAMPLES = 3


@dataclass(frozen=True)
class Suggestion:
    text: str
    kind: Kind
    photos: int | None  # that have it as a tag
    query: str  # all that was typed, with its end completed


class _Entry(NamedTuple):
    folded: str  # after a space, so that a search for " " + prefix finds the start of any word
    suggestion: Suggestion


class Suggester:
    """It is thread-safe, and follows the indexes' commits."""

    def __init__(self, engine: Engine) -> None:
        self._engine, self._lock = engine, Lock()
        self._tags = lru_cache(1)(lambda _generations: self._read_tags())
        self._seen = lru_cache(1)(lambda _sizes: self._look_at_sample())

    def suggest(self, typed: str, limit: int) -> list[Suggestion]:
        """Return the best completions of a text's last words, or for no text a mix of every kind."""
        stores = self._engine.stores
        with self._lock:  # each keystroke would otherwise repeat the work that the first one began
            tags = self._tags(tuple(store.generation() for store in stores))
            examples, things = self._seen(tuple(math.ceil(math.log(s.count() + 1, _GROWTH)) for s in stores))
        taught = [_entry(word.name, "word") for word in self._engine.lexicon.summaries()]
        groups = [taught, things, *tags]
        found = _completions(typed, groups) if typed.strip() else _in_turn([examples, *groups])
        return list(islice(_distinct(found), limit))

    def _read_tags(self) -> list[list[_Entry]]:
        held = catalogue(self._engine.stores)
        kinds: dict[Kind, dict[str, int]] = {
            "person": held.people,
            "place": held.places,
            "keyword": held.keywords,
        }
        return [[_entry(text, kind, photos) for text, photos in kinds[kind].items()] for kind in kinds]

    def _look_at_sample(self) -> tuple[list[_Entry], list[_Entry]]:
        """Return spatial queries that some of the photos answer, and their things, the commonest first."""
        records, things, pairs = sample_photos(self._engine.stores, _SAMPLED), Counter[str](), Counter()
        for start in range(0, len(records), _CHUNK):
            chunk = records[start : start + _CHUNK]
            named = name_regions(chunk, self._engine.ranker.text)
            for names, log_odds, boxes in zip(*named, Regions(chunk).boxes, strict=True):
                sure = np.flatnonzero((log_odds > _SURE) & (area(boxes) > _SMALLEST))
                best = {str(names[region]): boxes[region] for region in sure[np.argsort(log_odds[sure])]}
                things.update(best.keys())
                pairs.update(
                    (one, other) for one, other in permutations(best, 2) if best[one][2] < best[other][0]
                )
        examples, used = [], set[str]()
        for pair, _ in pairs.most_common():
            if len(examples) < _EXAMPLES and used.isdisjoint(pair):
                examples.append(_entry(" left of ".join(map(_with_article, pair)), "example"))
                used.update(pair)
        return examples, [_entry(name, "thing") for name, _ in things.most_common()]


def _entry(text: str, kind: Kind, photos: int | None = None) -> _Entry:
    return _Entry(f" {fold(text)}", Suggestion(text, kind, photos, text))


def _with_article(noun: str) -> str:
    return noun if noun in PAIRED else f"{'an' if noun[0] in 'aeiou' else 'a'} {noun}"


def _in_turn(groups: list[list[_Entry]]) -> Iterator[Suggestion]:
    """Yield the first of each group, then the second of each, and so on."""
    return (entry.suggestion for entry in chain.from_iterable(zip_longest(*groups)) if entry)


def _completions(typed: str, groups: list[list[_Entry]]) -> Iterator[Suggestion]:
    """Yield the names that go on from as many of the last words as any does."""
    if typed[-1].isspace():
        return
    for word in list(re.finditer(r"[^\s,()&!|]+", typed))[-_LONGEST:]:
        before, prefix = typed[: word.start()], f" {fold(typed[word.start() :])}"
        if before and prefix[1:] in DETERMINERS:
            continue
        starting = [[entry for entry in group if entry.folded.startswith(prefix)] for group in groups]
        holding = [[entry for entry in group if prefix in entry.folded[1:]] for group in groups]
        if any(starting) or any(holding):
            found = chain(_in_turn(starting), _in_turn(holding))
            yield from (replace(each, query=before + each.text) for each in found)
            return


def _distinct(suggestions: Iterator[Suggestion]) -> Iterator[Suggestion]:
    seen: set[str] = set()
    for suggestion in suggestions:
        if (key := fold(suggestion.text)) not in seen:
            seen.add(key)
            yield suggestion
