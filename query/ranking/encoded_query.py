"""A query with its words turned into vectors."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from deixis.models.backbone.text_encoder import TextEncoder
from deixis.models.fusion import Kind
from deixis.models.pooling.relations import COMPARATIVES, PREPOSITIONS, SPATIAL
from deixis.models.pooling.templates import DIRECTIONS
from deixis.models.record import REGION_DIMS, SCENE_DIMS, Floats, Ints
from deixis.models.regions import RIVALRY, Regions
from deixis.query.graph import Query
from deixis.query.language.words import split_words

GEOMETRIC = frozenset({*DIRECTIONS, *COMPARATIVES, "between", "far from"})
STRICT = GEOMETRIC | set(SPATIAL)

_CONNECTIVES = "a an and or but with is are there it its both also of , &"
_PLACES = "top bottom upper lower middle centre center corner half part foreground background frame photo"
_WORDINGS = [wording for wording, name in PREPOSITIONS.items() if name in STRICT]
_PLAIN = frozenset(" ".join([_CONNECTIVES, _PLACES, *_WORDINGS]).split())


@dataclass(frozen=True)
class Encoded:
    query: Query
    kind: Kind
    vectors: Floats  # (V, REGION_DIMS), one for each name
    owners: Ints  # (V,): its phrase
    themes: Floats  # (P, SCENE_DIMS): each phrase as the whole-photo model reads it, or zeros
    whole: Floats | None  # (SCENE_DIMS,): the sentence, or the example photo

    @classmethod
    def of(cls, query: Query, text: TextEncoder, kind: Kind | None = None) -> "Encoded":
        """The whole-photo text tower is slow, so it reads either the phrases or the sentence."""
        kind = kind or kind_of(query)
        rows = [
            np.array([phrase.example], np.float32) if phrase.example else text.phrases(phrase.names)
            for phrase in query.phrases
        ]
        vectors = np.concatenate([np.zeros((0, REGION_DIMS), np.float32), *rows])
        owners = np.repeat(np.arange(len(rows)), [len(row) for row in rows]).astype(np.intp)
        themes = np.zeros((len(rows), SCENE_DIMS), np.float32)
        if kind != "literal":
            [whole] = (
                np.array([query.example], np.float32) if query.example else text.sentences([query.scene])
            )
            return cls(query, kind, vectors, owners, themes, whole)
        for number, phrase in enumerate(query.phrases):
            if not phrase.example:
                themes[number] = text.sentences([" or ".join(phrase.names)])[0]
        return cls(query, kind, vectors, owners, themes, None)

    @cached_property
    def means(self) -> Floats:
        """(P, REGION_DIMS): one vector for each phrase."""
        phrases = range(len(self.query.phrases))
        return np.array([self.vectors[self.owners == phrase].mean(0) for phrase in phrases], np.float32)

    def logits(self, regions: Regions) -> Floats:
        """(N, P, REGIONS): the best of each phrase's names, less a share of the region's best rival."""
        logits = regions.logits(self.vectors)
        if len(self.owners) > len(self.query.phrases):
            logits = np.maximum.reduceat(logits, np.flatnonzero(np.diff(self.owners, prepend=-1)), axis=1)
        logits -= RIVALRY * regions.salience[:, None]
        return logits


def kind_of(query: Query) -> Kind:
    """A query is literal or terse if its graph says all that its words do."""
    if not query.phrases:
        return "example" if query.example else "whole"
    read = {word.text for phrase in query.phrases for word in split_words(phrase.text)} | _PLAIN
    spare = any(word.text not in read for word in split_words(query.scene))
    relations = {relation.relation for relation in query.relations}
    if not query.scene or (not spare and relations <= GEOMETRIC):
        return "literal"
    return "terse" if not spare and relations <= STRICT else "free"
