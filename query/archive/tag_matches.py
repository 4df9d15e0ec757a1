"""Tells which photos of one index have a query's tags, and how surely."""

import threading
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np
from cachetools import LRUCache, cached
from numpy.typing import NDArray

from deixis.indexer.metadata.fields import NamedRegion
from deixis.indexer.metadata.terms import Field, words
from deixis.indexer.store.reader import Photo, Store
from deixis.indexer.store.tags import Numbers, Tags
from deixis.models.record import Floats
from deixis.query.archive.dates import taken_in
from deixis.query.graph import Tag
from deixis.query.language.english.lexicon import ARTICLES, singular

_IN_OTHER_FIELD = 0.8  # the chance that a keyword or a folder called "Lisbon" means the place
_REMEMBERED = 50_000  # photos' named regions
_EPOCH = 719_163  # the ordinal of 1970-01-01


class TagMatches:
    """One index as of one commit. It is thread-safe, and remembers its latest answers."""

    def __init__(self, store: Store) -> None:
        self.store, self.tags = store, Tags(store)
        self.generation, self.end = store.generation(), store.end()
        self._regions: dict[int, tuple[NamedRegion, ...]] = {}
        # They are applied at each call. A cached bound method would be a reference cycle, and so keep a
        # closed engine's files open.
        self._by_word, self._by_tag = (cached(LRUCache(size), lock=threading.Lock()) for size in (256, 32))

    @cached_property
    def days(self) -> NDArray[np.datetime64]:
        """By number, the day of capture, or NaT."""
        ordinals = self.store.capture_times()[: self.end] // 86400
        return np.where(ordinals > 0, (ordinals - _EPOCH).astype("M8[D]"), np.datetime64("NaT", "D"))

    def all_of(self, tags: Iterable[Tag]) -> Floats:
        """Return, by number, the chance that a photo meets every tag."""
        chances = np.ones(self.end, np.float32)
        for tag in tags:
            if tag.negated:
                chances[np.concatenate(self.with_tag(tag))] = 0
            else:
                chances *= self.any_of([tag])
        return chances

    def any_of(self, tags: Iterable[Tag]) -> Floats:
        """Return, by number, the chance of the surest of the tags that a photo has, or 0."""
        chances = np.zeros(self.end, np.float32)
        for tag in tags:
            for numbers, factor in zip(self.with_tag(tag), (1, _IN_OTHER_FIELD), strict=True):
                chances[numbers] = np.maximum(chances[numbers], tag.chance * factor)
        return chances

    def with_tag(self, tag: Tag) -> tuple[Numbers, Numbers]:
        """Return the photos that have a tag in its own field, and those that have it in another."""
        return self._by_tag(self._with_tag)(replace(tag, span=None))

    def with_word(self, word: str) -> Numbers:
        """Return the photos that have a folded word, in the singular or the plural."""
        return self._by_word(self._with_word)(word)

    def named_regions(self, numbers: list[int]) -> list[tuple[NamedRegion, ...]]:
        """Return each photo's named regions. They are remembered, since each pass of a search needs them."""
        if len(self._regions) > _REMEMBERED:
            self._regions = {}
        known = self._regions
        unread = [number for number in numbers if number not in known]
        known.update(zip(unread, self.tags.named_regions(unread), strict=True))
        return [known[number] for number in numbers]

    def _with_tag(self, tag: Tag) -> tuple[Numbers, Numbers]:
        own = other = np.zeros(0, np.int64)
        if tag.kind == "words":
            own = self._with_words(tag.values)
        elif tag.kind == "text":
            own = self._with_text(tag.values)
        elif tag.kind == "date":
            own = np.flatnonzero(np.any([taken_in(period, self.days) for period in tag.values], 0))
            years = [period for period in tag.values if period.isdigit()]
            other = np.concatenate([other, *map(self._with_year_as_word, years)])
        else:
            own = self._with_values(tag.kind, tag.values)
            if tag.kind == "person" and tag.chance == 1:
                other = self._with_values("keyword", (*tag.values, tag.text))
            elif tag.kind == "place" and tag.chance == 1:
                other = np.concatenate([self._with_words(words(place)) for place in tag.values])
        own, other = map(self.store.videos().with_later_moments, (own, other))
        return own[own < self.end], other[other < self.end]

    def _with_values(self, field: Field, values: Sequence[str]) -> Numbers:
        return np.concatenate([self.tags.with_value(field, value) for value in values])

    def _with_year_as_word(self, year: str) -> Numbers:
        """Return the photos with the year as a keyword, and the undated ones with it as any word."""
        worded = self.with_word(year)
        return np.concatenate([self.tags.with_value("keyword", year), worded[np.isnat(self.days[worded])]])

    def _with_word(self, word: str) -> Numbers:
        found = np.zeros(self.end, bool)
        for form in forms(word):
            numbers = self.tags.with_words(form)
            found[numbers[numbers < self.end]] = True
        return np.flatnonzero(found)

    def _with_words(self, wanted: Sequence[str]) -> Numbers:
        found = np.zeros(0, np.int64)
        for place, word in enumerate(wanted):
            having = self.with_word(word)
            found = found[np.isin(found, having, kind="table")] if place else having
            if not len(found):
                break
        return found

    def _with_text(self, wanted: Sequence[str]) -> Numbers:
        """Return the photos in which one keyword, title, caption or path has these words in a row."""
        numbers, run = self._with_words(wanted), _run(wanted)
        photos = (
            photo
            for some in np.split(numbers, range(0, len(numbers), 1000))
            for photo in self.store.photos(some)
        )
        return numbers[
            np.fromiter((any(run in _run(words(text)) for text in _texts(photo)) for photo in photos), bool)
        ]


def forms(word: str) -> set[str]:
    """Return a word with its singular and its regular plural."""
    return {word, singular(word), singular(word) + "s"} if len(word) > 2 and word.isalpha() else {word}


def _run(some: Iterable[str]) -> str:
    return f" {' '.join(singular(word) for word in some if word not in ARTICLES)} "


def _texts(photo: Photo) -> Iterable[str]:
    return filter(
        None, (*photo.metadata.keywords, photo.metadata.title, photo.metadata.caption, *photo.paths)
    )
