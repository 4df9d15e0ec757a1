"""The people, places, cameras and words that some indexes hold, under the names that a query may use."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property

import numpy as np

from deixis.indexer.metadata.terms import words
from deixis.indexer.store.reader import Store
from deixis.indexer.store.tag_matching import SAME_PLACE
from deixis.query.archive.tag_matches import TagMatches, forms
from deixis.query.graph import Tag, TagKind
from deixis.query.language.word_lists import familiar_words


class ArchiveVocabulary:
    """Several indexes as of one commit each. It is thread-safe."""

    def __init__(self, stores: Sequence[Store]) -> None:
        self._indexes = [TagMatches(store) for store in stores]

    @property
    def is_current(self) -> bool:
        return all(index.generation == index.store.generation() for index in self._indexes)

    @cached_property
    def has_dates(self) -> bool:
        return any(not np.isnat(index.days).all() for index in self._indexes)

    def named(self, text: str) -> dict[TagKind, tuple[str, ...]]:
        """Return the people, places and cameras that a text names, as the archive writes them."""
        found = self._names.get(_key(text), {})
        return {kind: tuple(dict.fromkeys(values)) for kind, values in found.items()}

    def keywords(self, text: str) -> tuple[str, ...]:
        """Return the keywords that are this text, in the singular or the plural."""
        wordings = sorted(forms(text.lower()))
        return tuple(w for w in wordings if any(len(i.tags.with_value("keyword", w)) for i in self._indexes))

    def holds(self, text: str) -> bool:
        """Return whether each word of the text is in some photo's tags or path."""
        parts = words(text)
        return bool(parts) and all(
            word in self._words_of_names or any(len(index.with_word(word)) for index in self._indexes)
            for word in parts
        )

    def has_photos(self, tag: Tag) -> bool:
        return any(len(numbers) for index in self._indexes for numbers in index.with_tag(tag))

    @cached_property
    def _names(self) -> dict[str, dict[TagKind, list[str]]]:
        names: dict[str, dict[TagKind, list[str]]] = defaultdict(lambda: defaultdict(list))
        for index in self._indexes:
            for field, other_names in _OTHER_NAMES.items():
                for value in index.tags.values(field):  # pyright: ignore[reportArgumentType]
                    for name in (value.folded, *other_names(value.folded)):
                        names[_key(name)][field].append(value.text)
        names.pop("", None)
        return dict(names)

    @cached_property
    def _words_of_names(self) -> frozenset[str]:
        return frozenset(" ".join(self._names).split())


def _key(text: str) -> str:
    return " ".join(words(text))


def _short_names(person: str) -> Iterator[str]:
    """Yield "ana", "ana rita", "ana silva" and "silva" for "ana rita silva" or "silva, ana rita"."""
    family, _, given = person.partition(",")
    parts = [*given.split(), *family.split()]
    yield from (" ".join(parts[:length]) for length in range(1, len(parts) + 1))
    if len(parts) > 1:
        yield f"{parts[0]} {parts[-1]}"
        if parts[-1].isalpha() and parts[-1] not in familiar_words():  # Mr Brown is no colour
            yield parts[-1]


def _same_place(place: str) -> Iterator[str]:
    return (name for names in SAME_PLACE if place in names for name in names)


def _camera_names(camera: str) -> Iterator[str]:
    """Yield the maker, and the runs of words that tell the model: "eos r5", "r5" and "canon r5"."""
    parts = camera.split()
    for start in range(len(parts)):
        for end in range(start + 1, len(parts) + 1):
            name = " ".join(parts[start:end])
            if not start or (re.search("[a-z]", name) and re.search(r"\d", name)) or name == "iphone":
                yield name
            if start:
                yield f"{parts[0]} {name}"


_OTHER_NAMES: dict[TagKind, Callable[[str], Iterator[str]]] = {
    "person": _short_names,
    "place": _same_place,
    "camera": _camera_names,
}
