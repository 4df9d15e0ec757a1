"""Text to vectors, by the exported towers."""

import json
import threading
from collections.abc import Callable, Sequence
from functools import cached_property
from itertools import groupby
from pathlib import Path

import numpy as np
from cachetools import LRUCache
from sentencepiece import SentencePieceProcessor
from tokenizers import Tokenizer

from deixis.models.backbone.checkpoints import Backbones
from deixis.models.backbone.owl_family import prompt
from deixis.models.backbone.projection import Projection, nouns
from deixis.models.backbone.vocabulary import Vocabulary
from deixis.models.exports.cache import prepare
from deixis.models.exports.runtime import Network
from deixis.models.record import REGION_DIMS, SCENE_DIMS, Floats

_REMEMBERED = 20_000  # vectors of each kind
_BATCH = 128


class TextEncoder:
    """Both text towers, each loaded when it is first needed, with a memory of recent texts."""

    def __init__(self, backbones: Backbones, threads: int | None = None) -> None:
        self._folder, self._threads = prepare(backbones, image=False) / "text", threads
        self.projection = Projection.load(self._folder / "projection.npz")
        self.vocabulary = Vocabulary.load(self._folder / "vocabulary.npz")
        # Both towers' vectors for the common nouns are stored, so most searches load neither tower.
        self._noun_phrases = dict(zip(nouns(), self.projection.nouns, strict=True))
        self._noun_sentences = dict(zip(nouns(), self.vocabulary.nouns, strict=True))
        self._lock = threading.Lock()
        self.forget()

    def forget(self) -> None:
        """Empty the caches of recent texts."""
        self._phrase_cache: LRUCache[str, Floats] = LRUCache(_REMEMBERED)
        self._sentence_cache: LRUCache[str, Floats] = LRUCache(_REMEMBERED)

    def phrases(self, names: Sequence[str]) -> Floats:
        """Return (P, REGION_DIMS): what the detector looks for, given bare names such as "red car"."""
        vectors = self._cached(names, self._noun_phrases, self._phrase_cache, self._encode_phrases)
        return vectors.reshape(-1, REGION_DIMS)

    def sentences(self, texts: Sequence[str]) -> Floats:
        """Return (S, SCENE_DIMS) vectors of length one, to compare with whole photos and with cells."""
        vectors = self._cached(texts, self._noun_sentences, self._sentence_cache, self._encode_sentences)
        return vectors.reshape(-1, SCENE_DIMS)

    def _encode_phrases(self, names: list[str]) -> list[Floats]:
        """Each is projected alone, since BLAS would round it differently beside others."""
        return [self.projection.phrases(vector[None])[0] for vector in self._phrase.encode(names)]

    def _encode_sentences(self, texts: list[str]) -> list[Floats]:
        return list(self._sentence.encode(texts))

    def _cached(
        self,
        texts: Sequence[str],
        stored: dict[str, Floats],
        cache: LRUCache[str, Floats],
        encode: Callable[[list[str]], list[Floats]],
    ) -> Floats:
        found = {text: stored[text] for text in texts if text in stored}
        with self._lock:
            found |= {text: cache[text] for text in texts if text in cache}
        if new := [text for text in dict.fromkeys(texts) if text not in found]:
            found.update(zip(new, encode(new), strict=True))
            with self._lock:
                cache.update(found)
        return np.array([found[text] for text in texts], np.float32)

    @cached_property
    def _phrase(self) -> "PhraseEncoder":
        return PhraseEncoder(self._folder, self._threads)

    @cached_property
    def _sentence(self) -> "SentenceEncoder":
        return SentenceEncoder(self._folder, self._threads)


class PhraseEncoder:
    """The detector's text vectors, before projection."""

    def __init__(self, folder: Path, threads: int | None) -> None:
        self._tokenizer = Tokenizer.from_file(str(folder / "phrase-tokens.json"))
        self._table = np.load(folder / "phrase-table.npy", mmap_mode="r")
        self._network = Network(folder / "phrase.onnx", threads)

    def encode(self, names: Sequence[str]) -> Floats:
        ids = [self._tokenizer.encode(prompt(name)).ids for name in names]
        order = sorted(range(len(ids)), key=lambda row: len(ids[row]))
        vectors = []
        # A batch holds names of one length, so no work goes on padding and no vector depends on the others.
        for (_, length), places in groupby(range(len(order)), lambda at: (at // _BATCH, len(ids[order[at]]))):
            batch = [ids[order[place]] for place in places]
            vectors += self._network(self._table[batch].astype(np.float32), np.full(len(batch), length - 1))
        return np.concatenate(vectors)[np.argsort(order)]


class SentenceTokens:
    def __init__(self, folder: Path) -> None:
        self._pieces = SentencePieceProcessor(str(folder / "sentence-tokens.model"))
        self._settings = json.loads((folder / "sentence-tokens.json").read_bytes())

    def __call__(self, text: str) -> list[int]:
        length, end, pad = (self._settings[name] for name in ("length", "end", "pad"))
        ids = [*self._pieces.Encode(text.lower())[: length - 1], end]
        return ids + [pad] * (length - len(ids))


class SentenceEncoder:
    def __init__(self, folder: Path, threads: int | None) -> None:
        self._tokens = SentenceTokens(folder)
        self._table = np.load(folder / "sentence-table.npy", mmap_mode="r")
        self._network = Network(folder / "sentence.onnx", threads)

    def encode(self, texts: Sequence[str]) -> Floats:
        # One at a time: int8 ranges are shared within a run, so a text would depend on its neighbours.
        embedded = (self._table[[self._tokens(text)]].astype(np.float32) for text in texts)
        return np.concatenate([self._network(tokens)[0] for tokens in embedded])
