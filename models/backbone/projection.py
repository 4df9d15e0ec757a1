"""The fixed map from the detector's vectors to the stored ones.

The detector's logit is `[scale * e, scale * shift] . [q, 1]`. Phrases' vectors q lie close to a flat of
few dimensions, `mean + basis @ c`, so a region needs only its products with the basis, and one bias.
The flat comes from a list of words and no photo, which makes it the same for every index.
"""

from dataclasses import dataclass
from importlib.resources import files
from itertools import cycle
from pathlib import Path

import numpy as np

from deixis.models.record import REGION_DIMS, Floats

COLOURS = ("red", "orange", "yellow", "green", "blue", "purple", "pink", "brown", "black", "white", "grey")
ATTRIBUTES = (*COLOURS, "striped", "wooden", "metal", "small", "large", "old", "young", "tall")


def nouns() -> list[str]:
    """Common things in photos. A region is kept if the detector takes it for one of them."""
    return files("deixis.models.backbone").joinpath("nouns.txt").read_text(encoding="utf-8").splitlines()


def sample_names() -> list[str]:
    """What the projection must serve: the nouns first, and then some of them with attributes."""
    return nouns() + [f"{word} {noun}" for word, noun in zip(cycle(ATTRIBUTES), nouns()[::4])]


def principal_axes(covariance: Floats, count: int) -> Floats:
    """Return an orthonormal (W, count) basis of the span of a covariance matrix's leading eigenvectors."""
    top = np.linalg.eigh(covariance)[1][:, -count:]
    # Eigenvectors vary from machine to machine, and their span does not. Within it, take the basis
    # nearest to a fixed random one, which also evens out the dimensions for quantising.
    fixed = np.random.RandomState(0).standard_normal(top.shape)
    left, _, right = np.linalg.svd(top.T @ fixed)
    return (top @ left @ right).astype(np.float32)


@dataclass(frozen=True)
class Projection:
    mean: Floats  # (W,), where W is the width of the detector's text vectors
    basis: Floats  # (W, REGION_DIMS - 1), orthonormal
    nouns: Floats  # (len(nouns()), REGION_DIMS), projected

    @classmethod
    def fit(cls, samples: Floats) -> "Projection":
        """From the text vectors of `sample_names()`."""
        mean = samples.mean(0)
        bare = cls(mean, principal_axes(np.cov(samples.T), REGION_DIMS - 1), samples[:0])
        return cls(mean, bare.basis, bare.phrases(samples[: len(nouns())]))

    @classmethod
    def load(cls, path: Path) -> "Projection":
        with np.load(path) as arrays:
            return cls(**arrays)

    def save(self, path: Path) -> None:
        np.savez(path, mean=self.mean, basis=self.basis, nouns=self.nouns)

    def phrases(self, texts: Floats) -> Floats:
        """(P, W) text vectors as (P, REGION_DIMS) queries."""
        return np.pad((texts - self.mean) @ self.basis, ((0, 0), (0, 1)), constant_values=1)

    def regions(self) -> Floats:
        """The (W + 1, REGION_DIMS) matrix that takes the detector's region vectors to the stored ones."""
        matrix = np.pad(np.column_stack([self.basis, self.mean]), ((0, 1), (0, 0)))
        matrix[-1, -1] = 1
        return matrix
