"""A query with its words turned into vectors."""

import math
import re
from dataclasses import dataclass, replace

import numpy as np

from deixis.models.backbone.text_encoder import TextEncoder
from deixis.models.pooling.relations import COMPARATIVES, PREPOSITIONS
from deixis.models.pooling.templates import DIRECTIONS
from deixis.models.record import Floats
from deixis.query.graph import Query
from deixis.query.language.words import split_words
from deixis.query.ranking.assignment import is_required
from deixis.query.ranking.phrase_vectors import NAME, PhraseVectors, sentence_vector

GEOMETRIC = frozenset({*DIRECTIONS, *COMPARATIVES, "between", "far from"})
"""The relations that boxes settle by themselves."""

_CONNECTIVES = "a an the and or but with is are there it its both also of that which who , &"
_PLACES = "top bottom upper lower middle centre center corner half part foreground background frame photo"
_GRAMMAR = frozenset(" ".join([_CONNECTIVES, _PLACES, *PREPOSITIONS]).split())
# Thai, Japanese and Chinese have no spaces, and about two characters a word.
_WORD = re.compile(r"[\u0e00-\u0e7f\u3040-\u9fff]{1,2}|[^\s\u0e00-\u0e7f\u3040-\u9fff]+")
_VERBOSE = 1.5  # further words or phrases that take a query two thirds of the way to the verbose weights


@dataclass(frozen=True)
class EncodedQuery:
    query: Query
    phrases: PhraseVectors
    scene: dict[str, Floats]  # by the fusion's term: a (SCENE_DIMS,) vector to compare with whole photos
    verbosity: float = 0  # from 0, for things and their geometry alone, towards 1, for a long description

    @classmethod
    def of(cls, query: Query, text: TextEncoder, embedding: tuple[Floats, Floats] | None) -> "EncodedQuery":
        """`embedding` is the weight and the bias of the fragment embeddings' correction to text vectors."""

        def embedded(vector: Floats) -> Floats:
            return vector + np.vecdot(embedding[0], vector) + embedding[1] if embedding else vector

        if query.example:
            words = cls.of(replace(query, example=None), text, embedding)
            likeness = {"likeness": np.array(query.example, np.float32)}
            return replace(words, query=query, scene=words.scene | likeness)
        phrases = PhraseVectors.of(query.phrases, text)
        named = phrases.scene[np.array([*map(is_required, query.phrases)], bool) & phrases.has_text, :, NAME]
        spare = _spare_words(query)
        if not len(named):
            if not query.scene or (query.phrases and not spare):
                return cls(query, phrases, {})
            length = len(_WORD.findall(query.scene))
            return cls(query, phrases, {"text": text.sentences([query.scene])[0]}, _verbosity(length - 1))
        nouns = embedded(named.mean((0, 1)))
        loose = any(link.relation not in GEOMETRIC for link in query.relations if not link.negated)
        if not query.scene or not (spare or loose):  # the slow text tower has nothing to add
            return cls(query, phrases, {"nouns": nouns})
        other_words = embedded(sentence_vector(query.scene, query.phrases, text)) - nouns
        modifiers = sum(phrase.names[0].count(" ") for phrase in query.phrases if is_required(phrase))
        verbosity = _verbosity(spare + max(len(named) - 2, 0) + modifiers / 2)
        return cls(query, phrases, {"nouns": nouns, "other_words": other_words}, verbosity)


def _spare_words(query: Query) -> int:
    """Return how many words the query has besides its phrases, their prepositions and plain grammar."""
    names = {word.text for phrase in query.phrases for name in phrase.names for word in split_words(name)}
    typed = {word.text for phrase in query.phrases for word in split_words(phrase.text)}
    # A phrase accounts for its numbers and plurals, but not for the action in "a running dog".
    covered = names | {word for word in typed if not word.endswith("ing")} | _GRAMMAR
    return sum(word.text not in covered for word in split_words(query.scene))


def _verbosity(parts: float) -> float:
    return 1 - math.exp(-parts / _VERBOSE)
