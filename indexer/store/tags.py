"""Finds an index's photos by their metadata, through the inverted index and with no walk over the photos."""

import os
from collections.abc import Iterable
from functools import reduce

import numpy as np
from numpy.typing import NDArray

from deixis.indexer.metadata.fields import NamedRegion
from deixis.indexer.metadata.terms import Field, words
from deixis.indexer.sources.paths import ancestry
from deixis.indexer.sources.root import read_roots
from deixis.indexer.store.layout import ID
from deixis.indexer.store.photo_metadata import stored_metadata
from deixis.indexer.store.postings import (
    FieldPostings,
    Value,
    read_field,
    read_numbers,
    read_values,
    term_key,
)
from deixis.indexer.store.reader import Store
from deixis.indexer.store.transaction import Transaction

Numbers = NDArray[np.int64]


class Tags:
    """Looks up the searchable photos of one index. Text is compared as `terms.fold` leaves it.

    Photo numbers come ascending and distinct. One object may serve many threads, and follows commits.
    For dates, see `Store.capture_times`, and for all the metadata of a few photos, `Store.photos`.
    """

    def __init__(self, store: Store) -> None:
        self._store = store
        self._folder_words: tuple[int, dict[str, list[int]]] = -1, {}
        self._fields: dict[Field, tuple[int, FieldPostings]] = {}  # as of a generation

    def values(self, field: Field) -> list[Value]:
        """Return the distinct values of "keyword", "person", "place" or "camera", with their counts.

        The time grows with the number of values. Cache the result by `Store.generation` if it matters.
        """
        return self._store.database.read(lambda tables: read_values(tables, field))

    def postings(self, field: Field) -> FieldPostings:
        """Return those values with their photos. They are read whole, and kept until the next commit."""
        generation, kept = self._store.generation(), self._fields.get(field)
        if kept is None or kept[0] != generation:
            kept = generation, self._store.database.read(lambda tables: read_field(tables, field))
            self._fields[field] = kept
        return kept[1]

    def with_value(self, field: Field, value: str) -> Numbers:
        """Return the photos that have exactly this value. A level of a nested keyword is a value."""
        return self._store.database.read(lambda tables: read_numbers(tables, term_key(field, value)))

    def with_words(self, text: str) -> Numbers:
        """Return the photos that have every word of the text, in any order and with no stemming.

        A word may be in a keyword, the title, the caption, the file's name or the name of a folder from
        the source down.
        """
        by_word = self._words_of_folders()

        def with_word(tables: Transaction, word: str) -> NDArray[np.bool_]:
            found = np.zeros(tables.meta("next_number"), bool)
            found[read_numbers(tables, term_key("word", word))] = True
            if word in by_word:
                places = tables.places()
                found[places["number"][np.isin(places["folder"], by_word[word], kind="table")]] = True
            return found

        each = self._store.database.read(lambda tables: [with_word(tables, word) for word in words(text)])
        return np.flatnonzero(reduce(np.logical_and, each) if each else [])

    def named_regions(self, numbers: Iterable[int] | NDArray[np.integer]) -> list[tuple[NamedRegion, ...]]:
        """Return each photo's named regions. This reads an entry a photo, so ask only for candidates."""
        wanted = list(numbers)
        return self._store.database.read(lambda tables: [stored_metadata(tables, n).regions for n in wanted])

    def _words_of_folders(self) -> dict[str, list[int]]:
        generation = self._store.generation()
        if self._folder_words[0] != generation:
            self._folder_words = generation, self._store.database.read(_read_folder_words)
        return self._folder_words[1]


def _read_folder_words(tables: Transaction) -> dict[str, list[int]]:
    """Return folder ids by word. What lies above the outermost source, such as /home/maria, is left out."""
    sources = {root.path.rstrip("/") for root in read_roots(tables)}
    by_word: dict[str, list[int]] = {}
    for folder_id, stored in tables.items("folders"):
        path = os.fsdecode(stored)
        source = min(sources.intersection(ancestry(path)), key=len, default=path)
        for word in set(words(path[source.rfind("/") + 1 :])):
            by_word.setdefault(word, []).append(ID.unpack(folder_id)[0])
    return by_word
