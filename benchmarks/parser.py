"""The parser on sentences that it was not fitted to, and its speed."""

import gzip
import json
import statistics
import subprocess
import sys
import time
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from deixis.models.pooling.relations import canonical
from deixis.query.parse import parse

from .archives import DATA
from .report import Figure, main

# NumPy is left out, since a search has loaded it already.
_LOAD = """
import time, numpy
began = time.perf_counter()
from deixis.query.parse import parse
parse("a dog left of a bicycle")
print(time.perf_counter() - began)
"""


def is_set_aside(sentence: str) -> bool:
    """Return whether a sentence is in the fixed fifth of VSR's statements that is kept out of development."""
    return zlib.crc32(sentence.encode()) % 5 == 0


def span_f1(sentences: list[dict[str, Any]]) -> float:
    """Return the F1 of exact spans against every marked phrase. Marked pronouns count as misses."""
    right = total = 0
    for sentence in sentences:
        marked = {(p["start"], p["start"] + len(p["text"])) for p in sentence["phrases"]}
        found = {phrase.span for phrase in parse(sentence["text"]).phrases}
        right += len(marked & found)
        total += len(marked) + len(found)
    return 2 * right / total


def is_read_right(sentence: str, relation: str) -> bool:
    """Return whether the parse has both nouns whole, and only the labelled relation from first to second."""
    query = parse(sentence)
    if len(query.phrases) != 2 or [(r.subject, r.object, r.negated) for r in query.relations] != [
        (0, 1, False)
    ]:
        return False
    subject, target = (phrase.text for phrase in query.phrases)
    wordings = {f"{subject} {verb}{relation} {target}." for verb in ("is ", "are ", "")}
    return query.relations[0].relation == canonical(relation) and sentence in wordings


def measure(work: Path, quick: bool) -> Iterator[Figure]:
    with (DATA / "flickr-test" / "labels.jsonl").open(encoding="utf-8") as lines:
        sentences = [sentence for line in lines for sentence in json.loads(line)["sentences"]]
    with gzip.open(DATA / "text" / "vsr-statements.jsonl.gz", "rt", encoding="utf-8") as lines:
        statements = [row for row in map(json.loads, lines) if is_set_aside(row["sentence"])]
    yield Figure(f"span F1, {len(sentences):,} Flickr test sentences", span_f1(sentences), "", ">= 0.88")
    right = statistics.mean(is_read_right(row["sentence"], row["relation"]) for row in statements)
    yield Figure(f"relations, {len(statements):,} VSR statements set aside", 100 * right, "%", ">= 98")

    began = time.perf_counter()
    for sentence in sentences:
        parse(sentence["text"])
    yield Figure("parsing a caption", 1000 * (time.perf_counter() - began) / len(sentences), "ms")
    loads = [float(subprocess.check_output([sys.executable, "-c", _LOAD])) for _ in range(1 if quick else 5)]
    yield Figure("loading the parser", 1000 * statistics.median(loads), "ms")


if __name__ == "__main__":
    main(measure)
