"""Queries that are learned from examples for one search, with words or without, and are not kept."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from deixis.errors import UsageError
from deixis.indexer.store.reader import Store
from deixis.models.backbone.text_encoder import TextEncoder
from deixis.models.record import Records
from deixis.models.regions import Regions
from deixis.query.graph import Phrase, Query
from deixis.query.ranking.assignment import is_required
from deixis.query.ranking.phrase_vectors import NAME, PhraseVectors
from deixis.query.teaching.learning import WordVectors, learn_word, sample_photos

_REPULSION = 0.5  # Rocchio's weight for the photos to be unlike


def query_from(examples: Records, words: Query | None, stores: Sequence[Store], text: TextEncoder) -> Query:
    """Return the query for what some `EXAMPLE`s show, and `words` say.

    If any example has a box, or none is right, they show a thing, which is the first that the words name.
    Otherwise they show how the whole photo should look.
    """
    right = examples["right"]
    if not len(examples):
        raise UsageError("there are no examples to learn from")
    if words:  # a reading that metadata alone could answer would ignore the examples
        words = replace(words, tags=tuple(tag for tag in words.tags if tag.required), alternatives=())
    if right.any() and not examples["box"].any():
        return replace(words or Query("photos like these"), example=_likeness(examples))
    if words and (things := things_named(words)):
        phrases, first = list(words.phrases), things[0]
        phrases[first] = _refined(phrases[first], examples, stores, text)
        return replace(words, phrases=tuple(phrases))
    if not right.any():
        raise UsageError("photos to be unlike need a photo to be like, or words that name a thing")
    word = learn_word("thing", examples, sample_photos(stores), text)
    word = replace(word, name=word.resembles, taught=False)
    phrase = Phrase(word.name, (word.name,), learned=(word,))
    query = words or Query(f"a {word.name} like these")
    return replace(query, phrases=(*query.phrases, phrase))


def things_named(words: Query) -> list[int]:
    """Return the indexes of the phrases that a photo must show."""
    return [number for number, phrase in enumerate(words.phrases) if is_required(phrase)]


def _likeness(examples: Records) -> tuple[float, ...]:
    """Return the mean of the right photos' vectors, moved away from that of the wrong ones."""
    scenes, right = Regions(examples["record"]).scenes, examples["right"]
    vector = scenes[right].mean(0)
    if not right.all():
        vector += _REPULSION * (vector - scenes[~right].mean(0))
    return tuple((vector / np.linalg.norm(vector)).tolist())


def _refined(phrase: Phrase, examples: Records, stores: Sequence[Store], text: TextEncoder) -> Phrase:
    """Return a phrase whose every name starts from its own meaning, and is then fitted to the examples."""
    vectors, background = PhraseVectors.of([phrase], text), sample_photos(stores)
    meanings = map(WordVectors, vectors.detector[0, :, NAME], vectors.scene[0, :, NAME])
    learned = (
        replace(learn_word(name, examples, background, text, meaning), taught=False)
        for name, meaning in zip(phrase.names, meanings, strict=True)
    )
    return replace(phrase, learned=tuple(learned))
