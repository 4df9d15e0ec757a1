"""Teaches an index a word, lists its words, and makes it forget one."""

import os
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Literal

import numpy as np

from deixis.errors import DeixisError, UsageError
from deixis.indexer.sources.frames import split_time
from deixis.indexer.sources.locations import Location
from deixis.indexer.store.reader import Store
from deixis.models.backbone.text_encoder import TextEncoder
from deixis.models.record import Records
from deixis.query.language.english.lexicon import singular
from deixis.query.language.word_lists import dictionary, familiar_words
from deixis.query.retrieval.photo_features import PhotoFeatures
from deixis.query.teaching.learning import learn_word, sample_photos
from deixis.query.teaching.lexicon import Lexicon, TaughtWord, WordFile
from deixis.query.teaching.marks import Mark, check_mark_count, examples_of, overruled_by, read_marks
from deixis.query.teaching.names import plain_name

type Existing = Literal["refuse", "add", "replace"]


class WordExistsError(UsageError):
    """A word of this name has been taught already."""


def teach(
    name: str,
    examples: Location | Iterable[Mark],
    index: Location,
    *,
    replace: bool = False,
    encoding: str | None = None,
) -> TaughtWord:
    """Learn a word from marks, or from a file of them, and keep it in the index.

    The marks join those that the word already has, unless `replace` is set, and overrule those that they
    contradict. If any is bad, UsageError lists them, and nothing is learned. `encoding` is the file's.
    """
    name, store = plain_name(name), Store.open(index)

    def is_photo(path: str) -> bool:
        path = split_time(path)[0]
        return store.number_of_path(path) is not None or Path(path).is_file()

    is_file = isinstance(examples, str | os.PathLike)
    marks = read_marks(os.fspath(examples), encoding, is_photo) if is_file else examples
    new = examples_of(marks, PhotoFeatures([store], store.backbones, None).of)
    file, text = WordFile(store.folder, name), TextEncoder(store.backbones)
    return save_word(file, new, "replace" if replace else "add", [store], text)


def save_word(
    file: WordFile, new: Records, existing: Existing, stores: Sequence[Store], text: TextEncoder
) -> TaughtWord:
    """Learn a word from some `EXAMPLE`s and the indexes' other photos, and write its file.

    `existing` says what becomes of a word that the file already holds.
    """
    if not len(new):
        raise UsageError("there are no examples, so nothing was learned")
    with file.locked():
        if existing == "refuse" and file.path.exists():
            raise WordExistsError(
                f'"{file.name}" has already been taught. Add to its examples, or replace it'
            )
        kept = file.examples() if file.path.exists() and existing == "add" else new[:0]
        kept = kept[~np.any([overruled_by(kept, example) for example in new], 0)]
        check_mark_count(len(known := np.concatenate([kept, new])))
        if not known["right"].any():
            raise UsageError(f"{file.name!r} needs at least one right example, so nothing was learned")
        return file.write(learn_word(file.name, known, sample_photos(stores), text), known)


def taught_words(index: Location) -> list[TaughtWord]:
    """Return the words that an index has been taught, in order of name."""
    return Lexicon([Store.open(index).folder]).summaries()


def forget(name: str, index: Location) -> None:
    """Delete a taught word and its examples. An English word then means what it did before."""
    file = WordFile(Store.open(index).folder, plain_name(name))
    if not file.path.exists():
        raise DeixisError(f"{name!r} has not been taught; `deixis teach --list` shows the words that have")
    with file.locked():
        file.path.unlink(missing_ok=True)


def is_english(name: str) -> bool:
    """Return whether queries already understand a name, so that teaching it changes their meaning."""
    words = plain_name(name).split()
    return all(singular(word) in familiar_words() or word in dictionary() for word in words)
