"""Common nouns as the whole-photo model reads them, and the axes along which cells are stored.

A cell is only ever compared with text, so it keeps the directions in which phrases differ. Like the
detector's projection, the axes come from a list of words and no photo, so they suit every index.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import cycle
from pathlib import Path

import numpy as np

from deixis.models.backbone.checkpoints import SCENE
from deixis.models.backbone.projection import ATTRIBUTES, nouns, principal_axes
from deixis.models.record import CELL_DIMS, Floats

SHIPPED_VOCABULARIES = {SCENE.digest: Path(__file__).parents[1] / "weights" / "vocabulary.npz"}
"""By the digest of a model's weights. Stored cells depend on these files, so they never change."""

_PEOPLE = ("person", "man", "woman", "child", "dog")
_STATES = (
    "smiling", "laughing", "sitting", "standing", "lying", "walking", "running", "jumping", "sleeping",
    "eating", "drinking", "reading", "talking", "riding", "throwing", "holding something", "looking away",
    "bearded", "blonde", "wet",
)  # fmt: skip
_MODIFIER_WEIGHT = 1.5  # what an attribute changes is small beside what a noun does, and must not be lost


@dataclass(frozen=True)
class Vocabulary:
    nouns: Floats  # (len(nouns()), SCENE_DIMS), of length one
    axes: Floats  # (SCENE_DIMS, CELL_DIMS), orthonormal

    @classmethod
    def fit(cls, encode: Callable[[Sequence[str]], Floats]) -> "Vocabulary":
        """`encode` is the whole-photo model's text tower, which reads about 2,200 phrases for this."""
        names = nouns()
        pairs = [*zip(cycle(ATTRIBUTES), names[::4]), *((a, noun) for a in _STATES for noun in _PEOPLE)]
        plain, modified = encode(names), encode([" ".join(pair) for pair in pairs])
        changes = modified - plain[[names.index(noun) for _, noun in pairs]]
        samples = np.vstack([plain, modified, _MODIFIER_WEIGHT * changes])
        return cls(plain, principal_axes(samples.T @ samples, CELL_DIMS))

    @classmethod
    def load(cls, path: Path) -> "Vocabulary":
        with np.load(path) as arrays:
            return cls(arrays["nouns"].astype(np.float32), arrays["axes"])

    def save(self, path: Path) -> None:
        np.savez(path, nouns=self.nouns.astype(np.float16), axes=self.axes)
