"""Phrases in their sentences, as the grounding networks read them."""

import re
import zlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, fields, replace
from typing import NamedTuple

import numpy as np

from deixis.models.backbone.text_encoder import TextEncoder
from deixis.models.pooling.relations import canonical
from deixis.models.record import Floats, Ints
from deixis.models.regions import direction
from deixis.query.graph import Phrase
from deixis.query.parse import read_phrase

CONTEXT = (-1, 1, -2, 2, -3, 3)  # a phrase's neighbours, by their places in the sentence
LINKS = 1024  # buckets for the words between two phrases


class Sentence(NamedTuple):
    text: str
    phrases: Sequence[Phrase]  # their spans are in `text`

    @classmethod
    def marked(cls, text: str, phrases: Iterable[str], starts: Iterable[int] | None = None) -> "Sentence":
        """Without `starts`, each phrase is looked for after the one before, and then anywhere."""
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
    """B phrases, each to be found in one photo."""

    photos: Ints  # (B,)
    names: Floats  # (B, 3, REGION_DIMS): the phrase as it is searched for, its last word, and as it was typed
    features: Floats  # (B, D)
    sentences: Floats  # (B, REGION_DIMS - 1): the mean of the sentence's phrases
    steps: Ints  # (B, len(CONTEXT)): how many rows away each neighbour is, and 0 if there is none
    links: Ints  # (B, len(CONTEXT))

    @classmethod
    def of(cls, sentences: Sequence[Sentence], photos: Iterable[int], text: TextEncoder) -> "Mentions":
        phrases = [phrase for sentence in sentences for phrase in sentence.phrases]
        names = text.phrases([name for phrase in phrases for name in _names(phrase)])
        names = names.reshape(len(phrases), 3, -1)
        sizes = [len(sentence.phrases) for sentence in sentences]
        parts = [part for part in np.split(direction(names[:, 0]), np.cumsum(sizes)) if len(part)]
        places = [(sentence, place) for sentence in sentences for place in range(len(sentence.phrases))]
        neighbours = np.array([[_neighbour(*place, step) for step in CONTEXT] for place in places])
        traits = np.array([_traits(sentence.phrases[place], place) for sentence, place in places], np.float32)
        return cls(
            np.repeat(list(photos), sizes),
            names,
            np.hstack([direction(names[:, 0] + names[:, 1] + names[:, 2]), 3 * traits]),
            np.concatenate([np.broadcast_to(part.mean(0), part.shape) for part in parts]),
            *np.moveaxis(neighbours, -1, 0),
        )

    def __len__(self) -> int:
        return len(self.photos)

    @property
    def plural(self) -> Floats:
        return self.features[:, self.sentences.shape[1]] / 3

    @property
    def neighbours(self) -> Ints:
        """(B, len(CONTEXT)) rows. A phrase stands in for a neighbour that it lacks."""
        return np.arange(len(self))[:, None] + self.steps

    def taken(self, rows: Ints) -> "Mentions":
        """`rows` must make up whole sentences."""
        return Mentions(*(getattr(self, field.name)[rows] for field in fields(self)))

    def in_each(self, photos: int) -> "Mentions":
        """The same phrases in photo 0, then in photo 1, and so on."""
        copies = self.taken(np.tile(np.arange(len(self)), photos))
        return replace(copies, photos=np.repeat(np.arange(photos), len(self)))


def link_bucket(words: str, buckets: int) -> int:
    return zlib.crc32(words.encode(errors="replace")) % buckets


def _names(phrase: Phrase) -> tuple[str, str, str]:
    name = phrase.names[0]
    typed = re.sub(r"^(an?|the|his|her|their|its)\s+", "", " ".join(phrase.text.lower().split()))
    return name, name.rpartition(" ")[2], typed if phrase.plural else name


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


def _neighbour(sentence: Sentence, place: int, step: int) -> tuple[int, int]:
    if not 0 <= place + step < len(sentence.phrases):
        return 0, 0
    first, second = (sentence.phrases[end].span for end in sorted((place, place + step)))
    between = sentence.text[first[1] : second[0]] if first and second and abs(step) == 1 else ""
    words = canonical(" ".join(re.findall(r"\w+", between)[-2:]))
    return step, link_bucket(f"{step} {words}", LINKS)
