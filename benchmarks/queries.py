"""The queries of the benchmarks of scale, by kind. How widely retrieval searches was chosen on these."""

import random
from itertools import permutations

from deixis.query.graph import Query
from deixis.query.language.sketch import sketch
from deixis.query.parse import parse

_TEXTS = {
    "noun": ["a woman", "a horse", "a suitcase", "a blue shirt", "a microwave"],
    "pair": [
        "a person to the right of a table",
        "a truck to the left of a car",
        "a laptop to the left of a bottle",
        "an umbrella above a woman",
        "a fork to the right of a plate",
    ],
    "common things, rare arrangement": [
        "a car above a man",
        "a person below a bench",
        "a chair above a table",
        "a hat below a shirt",
        "a woman above a window",
    ],
    "rare thing beside a common one": [
        "an elephant to the right of a person",
        "a man to the left of a stop sign",
        "a television above a person",
        "a vase to the right of a chair",
        "a bird below a man",
    ],
    "triple": [
        "a bus left of a person, and a backpack",
        "a woman left of a bottle, and a knife",
        "a boy right of a girl, and a cake",
        "a motorcycle right of a car, and a helmet",
        "a cup above a bowl, and a table",
    ],
    "position": [
        "a man on the right",
        "a skateboard on the left",
        "a boat at the top",
        "a chair in the bottom right corner",
        "a bicycle in the centre",
    ],
    "count": [
        "two horses",
        "exactly three people",
        "at least four cars",
        "exactly two cups",
        "three umbrellas",
    ],
    "without": [
        "a woman without a handbag",
        "a helmet without a bicycle",
        "a fork without a pizza",
        "a bus without a person",
        "a bench with no person on it",
    ],
    "free text": [
        "a woman hitting a tennis ball with a racket",
        "a boy in a blue shirt flying a kite",
        "two men cutting a cake in a kitchen",
        "a dog running through the snow",
        "people crossing a street in the rain",
    ],
}
_SCENES = ["a foggy morning", "a wedding", "market day", "working late", "an old photograph"]
_SKETCHES = [
    [("woman", (0.6, 0.15, 0.9, 0.9)), ("horse", (0.1, 0.3, 0.55, 0.9))],
    [("kite", (0.5, 0.05, 0.75, 0.3)), ("person", (0.2, 0.5, 0.35, 0.95))],
    [("man", (0.05, 0.2, 0.35, 0.95)), ("woman", (0.35, 0.25, 0.6, 0.95)), ("man", (0.65, 0.2, 0.95, 0.95))],
    [
        ("laptop", (0.3, 0.5, 0.65, 0.85)),
        ("person", (0.5, 0.1, 0.95, 0.8)),
        ("bottle", (0.1, 0.45, 0.2, 0.8)),
    ],
    [("truck", (0.4, 0.25, 0.95, 0.8)), ("person", (0.1, 0.45, 0.25, 0.9))],
]
_NOUNS = (
    "person man woman child dog cat horse car bus bike chair table cup bottle bowl tree bed tie kite boat"
)


def recurring(count: int) -> list[str]:
    """Return `count` different queries, at most 1,520, that are made of the same 20 nouns."""
    texts = [
        f"a {one} {relation} a {other}"
        for one, other in permutations(_NOUNS.split(), 2)
        for relation in ("to the left of", "to the right of", "above", "below")
    ]
    return random.Random(0).sample(texts, count)


def by_kind() -> dict[str, list[Query]]:
    return {kind: list(map(parse, texts)) for kind, texts in _TEXTS.items()} | {
        "whole photo": [Query(text, scene=text) for text in _SCENES],
        "sketch": list(map(sketch, _SKETCHES)),
    }
