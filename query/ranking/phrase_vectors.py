"""Phrases as the two backbones' text towers read them."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, fields
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from deixis.models.backbone.text_encoder import TextEncoder
from deixis.models.record import REGION_DIMS, SCENE_DIMS, Floats, Ints
from deixis.models.regions import Regions, direction
from deixis.query.graph import LearnedWord, Phrase

NAME, NOUN, PLURAL = range(3)  # a phrase's wordings: "red car", "car" and "two red cars"


@dataclass(frozen=True)
class PhraseVectors:
    """P phrases, each with A alternative names ("a cat or a dog"). One with fewer repeats its last."""

    detector: Floats  # (P, A, 3, REGION_DIMS), by wording
    scene: Floats  # (P, A, 2, SCENE_DIMS): the name and the noun, or zeros for a phrase given by an example
    cells: Floats  # (P, A, 2, CELL_DIMS): the same, along the cells' axes
    has_attribute: NDArray[np.bool_]  # (P,)

    @classmethod
    def of(cls, phrases: Sequence[Phrase], text: TextEncoder) -> "PhraseVectors":
        shape = len(phrases), max((len(phrase.names) for phrase in phrases), default=1)
        detector = np.zeros((*shape, 3, REGION_DIMS), np.float32)
        scene = np.zeros((*shape, 2, SCENE_DIMS), np.float32)
        worded = [row for row, phrase in enumerate(phrases) if not phrase.example]
        wordings = np.array([_wordings(phrases[row], shape[1]) for row in worded], object)
        if worded:
            detector[worded] = text.phrases(list(wordings.flat)).reshape(*wordings.shape, -1)
            scene[worded] = text.sentences(list(wordings[..., :2].flat)).reshape(scene[worded].shape)
        for row, phrase in enumerate(phrases):
            if phrase.example:
                detector[row] = phrase.example
            for column, name in enumerate(_padded_names(phrase, shape[1])):
                for word in (word for word in phrase.learned if _mentions(word).search(name)):
                    # The towers read the noun that the word resembles, and the difference is added.
                    shifted = slice(None) if name.endswith(word.name) else slice(NAME, None, PLURAL)
                    detector[row, column, shifted] += word.detector - text.phrases([word.resembles])[0]
                    scene[row, column, shifted] += _scene_shift(word, text)
        has_attribute = (scene[:, :, NAME] != scene[:, :, NOUN]).any((1, 2))
        return cls(detector, scene, scene @ text.vocabulary.axes, has_attribute)

    def __len__(self) -> int:
        return len(self.detector)

    def taken(self, rows: Ints) -> "PhraseVectors":
        return PhraseVectors(*(getattr(self, field.name)[rows] for field in fields(self)))

    @cached_property
    def has_text(self) -> NDArray[np.bool_]:
        """(P,): false for a phrase that was given by an example."""
        return np.asarray(self.scene.any((1, 2, 3)))

    @cached_property
    def directions(self) -> Floats:
        """(P, REGION_DIMS - 1): each phrase as the networks read it."""
        return direction(self.detector.sum((1, 2)))

    def logits(self, regions: Regions) -> Floats:
        """Return (N, P, REGIONS): the detector's logit for each phrase's best name."""
        return self.best(regions.logits(self.detector[:, :, NAME].reshape(-1, REGION_DIMS)))

    def best(self, values: Floats, *inner: int) -> Floats:
        """Return each phrase's highest value among its names. The second axis runs over (P, A, *inner)."""
        return values.reshape(len(values), *self.detector.shape[:2], *inner, *values.shape[2:]).max(2)


def sentence_vector(sentence: str, phrases: Sequence[Phrase], text: TextEncoder) -> Floats:
    """Return (SCENE_DIMS,): the vector of a sentence whose phrases may hold learned words."""
    words = [word for phrase in phrases for word in phrase.learned if _mentions(word).search(sentence)]
    shift = sum(_scene_shift(word, text) for word in words) / max(len(phrases), 1)
    return text.sentences([_in_common_words(sentence, words)])[0] + shift


def _scene_shift(word: LearnedWord, text: TextEncoder) -> Floats:
    return np.array(word.scene, np.float32) - text.sentences([word.resembles])[0]


def _mentions(word: LearnedWord) -> re.Pattern[str]:
    return re.compile(rf"(?<!\w){re.escape(word.name)}(?!\w)")


def _in_common_words(said: str, words: Sequence[LearnedWord]) -> str:
    """Return a text with each learned word replaced by the noun that it resembles."""
    nouns = {word.name: word.resembles for word in words}
    pattern = "|".join(_mentions(word).pattern for word in sorted(words, key=lambda word: -len(word.name)))
    return re.sub(pattern, lambda found: nouns[found[0]], said) if words else said


def _padded_names(phrase: Phrase, alternatives: int) -> list[str]:
    return [*phrase.names, *phrase.names[-1:] * (alternatives - len(phrase.names))]


def _wordings(phrase: Phrase, alternatives: int) -> list[tuple[str, str, str]]:
    typed = re.sub(r"^(an?|the|his|her|their|its)\s+", "", " ".join(phrase.text.lower().split()))
    wordings = []
    for name in _padded_names(phrase, alternatives):
        said = _in_common_words(name, phrase.learned)
        heads = (word.resembles for word in phrase.learned if f" {name}".endswith(f" {word.name}"))
        plural = typed if phrase.plural and not phrase.learned else said
        wordings.append((said, next(heads, said.rpartition(" ")[2]), plural))
    return wordings
