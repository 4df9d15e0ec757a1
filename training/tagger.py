"""Fits the phrase tagger as an averaged structured perceptron (Collins 2002), with a margin.

Captions are full sentences and queries often are not, so the captions are also cut down to what people
type in a search box: no articles, a lone phrase, or two phrases around a relation.
"""

import random
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from deixis.errors import DeixisError
from deixis.indexer.outputs import arrays_kind, check_output
from deixis.indexer.sources.locations import writing
from deixis.models.pooling.relations import PREPOSITIONS, SPATIAL
from deixis.query.language.tagger import (
    BEGIN,
    END,
    HASH_BITS,
    MIDDLE,
    OUTSIDE,
    SINGLE,
    TAGS,
    TagShares,
    best_tags,
    features,
    word_features,
)
from deixis.query.language.words import split_words
from deixis.training.data.label_files import read_json_lines

ARTICLES = ("a", "an", "the")
LEAST_USES = 2  # of a word, for it to be known
BATCH = 64
MARGIN = 12.0


class Tagged(NamedTuple):
    """A sentence as runs of words, each a phrase or not."""

    runs: list[tuple[list[str], bool]]

    def words(self) -> list[str]:
        return [word for run, _ in self.runs for word in run]

    def tags(self) -> list[int]:
        tags: list[int] = []
        for run, is_phrase in self.runs:
            if not is_phrase or not run:
                tags += [OUTSIDE] * len(run)
            else:
                tags += [SINGLE] if len(run) == 1 else [BEGIN, *[MIDDLE] * (len(run) - 2), END]
        return tags


def train_tagger(
    sentence_files: Sequence[Path],
    out: Path,
    epochs: int = 4,
    seed: int = 0,
    progress: Callable[[int, int], None] = lambda done, total: None,
) -> None:
    """Fit the tagger to JSON lines of `{"sentences": [{"text", "phrases": [{"text", "start"}]}]}`.

    The files may be gzipped. `out` is replaced only once training has ended.
    """
    check_output(out, arrays_kind("a parser's weights", "habits"), {"sentences": sentence_files})
    rows = (row for path in sentence_files for row in read_json_lines(path, _sentences))
    captions = [sentence for row in rows for sentence in row if sentence.words()]
    if not any(is_phrase for caption in captions for _, is_phrase in caption.runs):
        raise DeixisError("the training files hold no sentence with a phrase")
    tag_shares = _tag_shares(captions)
    weights = _fit(
        [*captions, *_as_queries(captions, random.Random(seed))], tag_shares, epochs, seed, progress
    )
    with writing(str(out)) as file:
        np.savez_compressed(
            file,
            weights=np.round(weights * (127 / np.abs(weights).max())).astype(np.int8),
            words=np.frombuffer("\n".join(tag_shares).encode(), np.uint8),
            habits=np.array(list(tag_shares.values()), np.uint8),
        )


def _sentences(row: dict[str, Any]) -> list[Tagged]:
    return [_tagged(s["text"], [(p["start"], p["text"]) for p in s["phrases"]]) for s in row["sentences"]]


def _tagged(text: str, phrases: list[tuple[int, str]]) -> Tagged:
    words, runs, done = split_words(text), [], 0
    for start, phrase in sorted(phrases):
        if not text.startswith(phrase, start):
            raise ValueError(f"the phrase {phrase!r} does not start at character {start} of its sentence")
        for limit, is_phrase in ((start, False), (start + len(phrase), True)):
            first = done
            while done < len(words) and words[done].start < limit:
                done += 1
            runs.append(([word.text for word in words[first:done]], is_phrase))
    return Tagged([*runs, ([word.text for word in words[done:]], False)])


def _tag_shares(sentences: Sequence[Tagged]) -> dict[str, TagShares]:
    counts: dict[str, list[int]] = defaultdict(lambda: [0] * TAGS)
    for sentence in sentences:
        for word, tag in zip(sentence.words(), sentence.tags(), strict=True):
            counts[word][tag] += 1
    tag_shares = {}
    for word, n in sorted(counts.items()):
        if sum(n) >= LEAST_USES:
            inside = max(1, sum(n) - n[OUTSIDE])
            shares = n[OUTSIDE] / sum(n), (n[BEGIN] + n[SINGLE]) / inside, (n[END] + n[SINGLE]) / inside
            tag_shares[word] = TagShares(*(round(10 * share) for share in shares))
    return tag_shares


def _as_queries(captions: Sequence[Tagged], rng: random.Random) -> Iterator[Tagged]:
    # Distinct phrases, so that rare nouns count as much as "man".
    phrases = (run for caption in captions for run, is_phrase in caption.runs if is_phrase)
    things = sorted({tuple(run[1:]) for run in phrases if 2 <= len(run) <= 4 and run[0] in ARTICLES})
    links = [name.split() for name in (*SPATIAL, *SPATIAL, "and", "with", "without", "but no", ",", "is on")]
    links += [wording.split() for wording in rng.sample(sorted(PREPOSITIONS), 20)]
    for caption in rng.sample(captions, len(captions) // 4):
        runs = [
            ([word for word in run if word not in (*ARTICLES, "is", "are")], is_phrase)
            for run, is_phrase in caption.runs[: rng.choice((3, 4, 4, 6, 99))]
        ]
        if any(run for run, _ in runs):
            yield Tagged(runs)
    for _ in range(len(captions) // 6 if things else 0):
        runs = []
        for _ in range(rng.choice((1, 2, 2, 3))):
            thing = list(rng.choice(things)[-rng.randint(1, 3) :])
            runs += [([rng.choice(ARTICLES)] * rng.randint(0, 1) + thing, True), (rng.choice(links), False)]
        yield Tagged(runs[:-1])


def _fit(
    sentences: Sequence[Tagged],
    tag_shares: dict[str, TagShares],
    epochs: int,
    seed: int,
    progress: Callable[[int, int], None],
) -> NDArray[np.float32]:
    ids: dict[str, int] = {}
    by_length: dict[int, list[tuple[list[int], list[int]]]] = defaultdict(list)
    for sentence in sentences:
        words = [ids.setdefault(word, len(ids)) for word in sentence.words()]
        by_length[len(words)].append((words, sentence.tags()))
    groups = [np.array(group).transpose(1, 0, 2) for group in by_length.values()]  # [2, sentences, words]
    seen_as = np.array(
        [[word_features(w, tag_shares.get(w)) for w in ids], [word_features(w, None) for w in ids]], np.uint32
    )
    # Rare words often pass for unknown ones: their shares, counted on these very sentences, are too good.
    uses = sum(np.bincount(words.ravel(), minlength=len(ids)) for words, _ in groups)
    hidden_share = 3 / (3 + np.asarray(uses))

    rng = np.random.default_rng(seed)
    weights = np.zeros((2**HASH_BITS, TAGS), np.float32)
    timed = np.zeros(weights.shape)  # updates times their step, from which the average follows
    step = 0
    for epoch in range(epochs):
        shuffled = [group[:, rng.permutation(group.shape[1])] for group in groups]
        batches = [g[:, i : i + BATCH] for g in shuffled for i in range(0, g.shape[1], BATCH)]
        for index in rng.permutation(len(batches)):
            words, truth = batches[index]
            rows = features(seen_as[(rng.random(words.shape) < hidden_share[words]).astype(int), words])
            scores = np.einsum("bwft->bwt", weights.take(rows, axis=0))
            guess = best_tags(scores - np.float32(MARGIN) * (truth[..., None] == np.arange(TAGS)))
            wrong = guess != truth
            step += 1
            for tags, sign in ((truth, 1), (guess, -1)):
                cells = (rows[wrong] * TAGS + tags[wrong][:, None]).ravel()
                np.add.at(weights.ravel(), cells, np.float32(sign))
                np.add.at(timed.ravel(), cells, float(sign * step))
        progress(epoch + 1, epochs)
    return (weights - timed / step).astype(np.float32)
