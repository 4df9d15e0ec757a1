"""Phrases in their sentences, as the grounding networks read them."""

import re
import zlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from deixis.models.backbone.text_encoder import TextEncoder
from deixis.models.pooling.relations import canonical
from deixis.models.pooling.templates import MIRRORS
from deixis.models.record import Floats, Ints
from deixis.query.graph import Phrase
from deixis.query.parse import read_phrase
from deixis.query.ranking.phrase_vectors import PhraseVectors

CONTEXT = (-1, 1, -2, 2, -3, 3)  # a phrase's neighbours, by their places in the sentence
LINKS = 1024  # buckets for the words between two phrases
TRAITS = 12  # the number of grammatical features that `_traits` returns


class Sentence(NamedTuple):
    text: str
    phrases: Sequence[Phrase]  # their spans are in `text`

    @classmethod
    def marked(cls, text: str, phrases: Iterable[str], starts: Iterable[int] | None = None) -> "Sentence":
        """Return the sentence with each phrase parsed and given its span.

        Without `starts`, each phrase is looked for after the one before, and then anywhere.
        """
        found, end, given = [], 0, iter(starts or ())
        for phrase in phrases:
            if (start := next(given, None)) is None:
                pattern = re.compile(rf"(?<!\w){re.escape(phrase)}(?!\w)", re.IGNORECASE)
                match = pattern.search(text, end) or pattern.search(text)
                start = match and match.start()
            end = end if start is None else start + len(phrase)
            found.append(replace(read_phrase(phrase), span=None if start is None else (start, end)))
        return cls(text, found)


@dataclass(frozen=True)
class Mentions:
    """B phrases of some sentences, each to be found in one photo."""

    photos: Ints  # (B,)
    phrases: Ints  # (B,): rows of `vectors`
    vectors: PhraseVectors  # of the distinct phrases
    features: Floats  # (B, D): the phrase's direction, and then its TRAITS
    sentences: Floats  # (B, REGION_DIMS - 1): the mean direction of the sentence's phrases
    steps: Ints  # (B, len(CONTEXT)): how many rows away each neighbour is, and 0 if there is none
    links: Ints  # (B, len(CONTEXT)): the bucket of the words between the two
    mirrored_links: Ints  # the same, with "left" and "right" swapped

    @classmethod
    def of(cls, sentences: Sequence[Sentence], photos: Iterable[int], text: TextEncoder) -> "Mentions":
        distinct: dict[Phrase, int] = {}
        places = [(sentence, place) for sentence in sentences for place in range(len(sentence.phrases))]
        bare = (replace(sentence.phrases[place], span=None) for sentence, place in places)
        rows = np.array([distinct.setdefault(phrase, len(distinct)) for phrase in bare])
        vectors = PhraseVectors.of([replace(phrase, names=phrase.names[:1]) for phrase in distinct], text)
        sizes = [len(sentence.phrases) for sentence in sentences]
        parts = [part for part in np.split(vectors.directions[rows], np.cumsum(sizes)) if len(part)]
        neighbours = np.array([[_neighbour(*place, step) for step in CONTEXT] for place in places])
        traits = np.array([_traits(sentence.phrases[place], place) for sentence, place in places], np.float32)
        return cls(
            np.repeat(list(photos), sizes),
            rows,
            vectors,
            np.hstack([vectors.directions[rows], 3 * traits]),
            np.concatenate([np.broadcast_to(part.mean(0), part.shape) for part in parts]),
            *np.moveaxis(neighbours, -1, 0),
        )

    def __len__(self) -> int:
        return len(self.photos)

    @cached_property
    def neighbours(self) -> Ints:
        """(B, len(CONTEXT)): the rows of each phrase's neighbours, or its own row where it has none."""
        return np.arange(len(self))[:, None] + self.steps


def _traits(phrase: Phrase, place: int) -> list[bool]:
    count = phrase.count.least if phrase.count else 0
    first = phrase.text.lower().partition(" ")[0]
    return [
        phrase.plural or count > 1,
        *(count == number for number in (1, 2, 3)),
        count > 3,
        " of " in phrase.text,
        first in ("a", "an"),
        first == "the",
        first in ("another", "other", "others"),
        first in ("his", "her", "their", "its"),
        place == 0,
        place == 1,
    ]


def _neighbour(sentence: Sentence, place: int, step: int) -> tuple[int, int, int]:
    if not 0 <= place + step < len(sentence.phrases):
        return 0, 0, 0
    first, second = (sentence.phrases[end].span for end in sorted((place, place + step)))
    between = sentence.text[first[1] : second[0]] if first and second and abs(step) == 1 else ""
    words = canonical(" ".join(re.findall(r"\w+", between)[-2:]))
    straight, mirrored = (
        f"{step} {each}".encode(errors="replace") for each in (words, MIRRORS.get(words, words))
    )
    return step, zlib.crc32(straight) % LINKS, zlib.crc32(mirrored) % LINKS
