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
from deixis.query.graph import Phrase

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
        has_attribute = (scene[:, :, NAME] != scene[:, :, NOUN]).any((1, 2))
        return cls(detector, scene, scene @ text.vocabulary.axes, has_attribute)

    def __len__(self) -> int:
        return len(self.detector)

    def taken(self, rows: Ints) -> "PhraseVectors":
        return PhraseVectors(*(getattr(self, field.name)[rows] for field in fields(self)))

    @cached_property
    def has_text(self) -> NDArray[np.bool_]:
        """(P,): false for a phrase that was given by an example."""
        return self.scene.any((1, 2, 3))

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


def _wordings(phrase: Phrase, alternatives: int) -> list[tuple[str, str, str]]:
    typed = re.sub(r"^(an?|the|his|her|their|its)\s+", "", " ".join(phrase.text.lower().split()))
    names = [*phrase.names, *phrase.names[-1:] * (alternatives - len(phrase.names))]
    return [(name, name.rpartition(" ")[2], typed if phrase.plural else name) for name in names]
