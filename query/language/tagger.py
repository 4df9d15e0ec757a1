"""Finds noun phrases: a linear model over hashed features of nearby words, decoded by Viterbi.

`training/tagger.py` fits it. A word is seen as its spelling, its endings and its *tag shares* (how often it
lies outside a phrase, starts one and ends one), so an unknown noun is still placed by its neighbours.
"""

import zlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

SHIPPED = Path(__file__).parents[1] / "weights" / "tagger.npz"

OUTSIDE, BEGIN, MIDDLE, END, SINGLE = range(5)
TAGS = 5
HASH_BITS = 18
WINDOW = 3  # words seen on each side
FORBIDDEN = np.float32(-1e9)

# A tag that leaves a phrase open must be followed by one that continues it, and only such a tag may be.
_OPEN = np.isin(np.arange(TAGS), (BEGIN, MIDDLE))
_CONTINUES = np.isin(np.arange(TAGS), (MIDDLE, END))
_TRANSITIONS = np.where(_OPEN[:, None] == _CONTINUES[None, :], 0, FORBIDDEN).astype(np.float32)

# A feature joins up to three of w(ord), s(uffix), e(nding), h (tag shares) and r(ole), each at an offset.
_FEATURES = """
    w0 w-1 w1 w-2 w2 s0 s-1 s1 h0 h-1 h1 h-2 h2 w-1,w0 w0,w1 w-1,w1 w1,w2 w-2,w-1 h-1,h0 h0,h1
    w-1,h0 h0,w1 h-1,w0 w0,h1 w0,e1 e-1,w0 w1,r2 r-2,w-1 r0,w1,r2 r-1,w0,r1 r-1,r0,r1 r-2,r-1,r0
    r0,r1,r2 r1,r2,r3 r-3,r-2,r-1 r0,r1,w2 w-2,r-1,r0
"""
_WORD_FEATURES = "wsehr"
_SLOTS = np.array(
    [
        [
            (WINDOW + int(slot[1:])) * len(_WORD_FEATURES) + _WORD_FEATURES.index(slot[0])
            for slot in (f.split(",") * 3)[:3]
        ]
        for f in _FEATURES.split()
    ]
)  # [features, 3]
_HASH_MULTIPLIERS = (np.arange(1, _SLOTS.size + 1, dtype=np.uint32) * np.uint32(0x9E3779B1)).reshape(
    -1, 3
) ** 3 | 1


class TagShares(NamedTuple):
    """How a word was tagged, in tenths: outside phrases and, of its other uses, first and last in one."""

    outside: int
    first: int
    last: int


def word_features(word: str, tag_shares: TagShares | None) -> list[int]:
    """Returns the hashes that stand for a word. An unknown word shows only its shape and endings."""
    ending = next((end for end in ("ing", "ed", "ss", "s", "ly") if word.endswith(end)), "")
    if tag_shares is None:
        shape = "9" if word[:1].isdigit() else "-" if "-" in word else "?"
        parts = (shape, word[-3:], ending, shape + ending, "?" + ending)
    else:
        outside, first, last = tag_shares
        role = f"{(outside + 2) // 4} {first // 7} {last // 5}" if outside < 9 else "outside"
        parts = (
            word,
            word[-3:],
            ending,
            f"{(outside + 1) // 2} {first // 4} {last // 3}{ending}",
            role + ending,
        )
    return [zlib.crc32(part.encode(errors="replace")) for part in parts]


def features(sentences: NDArray[np.uint32]) -> NDArray[np.uint32]:
    """Maps word features [batch, words, 5] to rows of the weight table [batch, words, features]."""
    batch, length, width = sentences.shape
    padded = np.ones((batch, length + 2 * WINDOW, width), np.uint32)
    padded[:, WINDOW:-WINDOW] = sentences
    windows = np.concatenate([padded[:, i : i + length] for i in range(2 * WINDOW + 1)], axis=2)
    mixed = sum(windows[:, :, _SLOTS[:, i]] * _HASH_MULTIPLIERS[:, i] for i in range(3))
    return np.asarray(mixed) >> np.uint32(32 - HASH_BITS)


def best_tags(scores: NDArray[np.float32]) -> NDArray[np.intp]:
    """Returns the best well-formed tags [batch, words] for scores [batch, words, tags], by Viterbi."""
    batch, length, _ = scores.shape
    best = scores[:, 0] + _CONTINUES * FORBIDDEN
    came_from = np.empty((length, batch, TAGS), np.intp)
    for i in range(1, length):
        paths = best[:, :, None] + _TRANSITIONS
        came_from[i] = paths.argmax(1)
        best = paths.max(1) + scores[:, i]
    tags = np.empty((batch, length), np.intp)
    tags[:, -1] = (best + _OPEN * FORBIDDEN).argmax(1)
    rows = np.arange(batch)
    for i in range(length - 1, 0, -1):
        tags[:, i - 1] = came_from[i, rows, tags[:, i]]
    return tags


@dataclass(frozen=True)
class Tagger:
    weights: NDArray[np.int8]  # [2 ** HASH_BITS, tags]
    vocabulary: dict[str, int]  # rows of `table`
    table: NDArray[np.uint8]  # [words, 3], each word's tag shares

    @classmethod
    def load(cls, path: Path) -> Self:
        with np.load(path) as saved:
            words = saved["words"].tobytes().decode().split("\n")
            return cls(saved["weights"], dict(zip(words, range(len(words)), strict=True)), saved["habits"])

    def tag_shares(self, word: str) -> TagShares | None:
        row = self.vocabulary.get(word)
        return None if row is None else TagShares(*self.table[row].tolist())

    def spans(
        self, words: Sequence[str], allowed: Iterable[tuple[int, Sequence[int]]] = ()
    ) -> list[tuple[int, int]]:
        """Returns the start and end of each phrase, in words. `allowed` limits the tags of some words."""
        if not words:
            return []
        sentence = np.array([[word_features(word, self.tag_shares(word)) for word in words]], np.uint32)
        scores = self.weights[features(sentence)].sum(2, dtype=np.float32)
        for index, tags in allowed:
            # Finite, so that rules which contradict each other still give a well-formed answer.
            scores[0, index, [tag for tag in range(TAGS) if tag not in tags]] -= 1e4
        tags = best_tags(scores)[0].tolist()
        starts = [i for i, tag in enumerate(tags) if tag in (BEGIN, SINGLE)]
        return list(zip(starts, (i + 1 for i, tag in enumerate(tags) if tag in (END, SINGLE)), strict=True))


@cache
def shipped_tagger() -> Tagger:
    return Tagger.load(SHIPPED)
