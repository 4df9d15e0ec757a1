"""The beam search and the tallies, against plain enumeration."""

from itertools import product

import numpy as np
import pytest

from deixis.models.heads import Heads
from deixis.models.odds import log_sigmoid, sigmoid
from deixis.models.pooling.templates import Templates
from deixis.models.regions import pick
from deixis.query.parse import parse
from deixis.query.ranking.assignment import Candidates, assign, prominence
from deixis.query.ranking.geometry import place_fit, relation_fit

TEMPLATES = Templates.of(Heads("untrained"))
LEFT, MIDDLE, RIGHT = [0.0, 0.3, 0.3, 0.7], [0.35, 0.3, 0.65, 0.7], [0.7, 0.3, 1.0, 0.7]
TALL = [0.35, 0.1, 0.65, 0.9]


def random_candidates(seed, phrases, each=4, regions=6):
    random = np.random.default_rng(seed)
    corners = np.sort(random.random((5, regions, 2, 2), np.float32), axis=2).reshape(5, regions, 4)
    chosen = random.random((5, phrases, regions)).argsort(-1)[..., :each]
    logits = random.normal(size=chosen.shape).astype(np.float32)
    return Candidates(chosen, corners[np.arange(5)[:, None, None], chosen], logits)


def scene(*phrases):
    """One photo in which each phrase's boxes are sure, and nothing else is there."""
    boxes, logits = (
        np.zeros((1, len(phrases), 4, 4), np.float32),
        np.full((1, len(phrases), 4), -12, np.float32),
    )
    for number, found in enumerate(phrases):
        boxes[0, number, : len(found)], logits[0, number, : len(found)] = np.reshape(found, (-1, 4)), 12
    return Candidates(np.arange(logits.size).reshape(logits.shape), boxes, logits)


def total(query, found, beam):
    """The log-probability of the best assignment, and its boxes' prominence."""
    best = assign(query, found, TEMPLATES, beam)
    things = [log_sigmoid(pick(found.logits[:, number], choice)) for number, choice in best.chosen.items()]
    fits = [*things, *best.places.values(), *best.relations.values(), *best.tallies.values()]
    return sum(fits), sum(map(prominence, best.boxes.values()))


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(
    "text",
    [
        "(dog, left of, cat)",
        "(dog, left of, cat) & (cat, above, bird) & (bird, right of, dog)",
        "(cat, between, lamp, vase)",
        "a dog on the left and a cat not below a bird",
    ],
)
def test_a_wide_beam_finds_the_best_distinct_regions(text, seed):
    query = parse(text)
    found = random_candidates(seed, len(query.phrases))
    best = np.full(5, -np.inf)
    for photo, choice in product(range(5), product(range(4), repeat=len(query.phrases))):
        at = photo, np.arange(len(choice)), choice
        if len(set(found.regions[at])) == len(choice):
            boxes = dict(enumerate(found.boxes[at]))
            fits = [place_fit(phrase, boxes[number]) for number, phrase in enumerate(query.phrases)]
            fits += [relation_fit(link, boxes, TEMPLATES) for link in query.relations]
            fits += list(prominence(found.boxes[at]))
            best[photo] = max(best[photo], log_sigmoid(found.logits[at]).sum() + sum(fits))
    assert sum(total(query, found, 64)) == pytest.approx(best, abs=1e-3)


@pytest.mark.parametrize(
    ("text", "numbers"),
    [
        ("fewer than three dogs", {0, 1, 2}),
        ("no dogs", {0}),
        ("exactly two dogs", {2}),
        ("three dogs", {3, 4}),
    ],
)
def test_a_count_is_the_chance_of_so_many(text, numbers):
    found = random_candidates(0, 1)
    found.boxes[:], found.logits[..., 0] = (0, 0, 1, 1), 1.5
    gain = 0 if 0 in numbers else 0.5  # one dog makes others likelier
    chances, exact = sigmoid(found.logits[:, 0] + gain), np.zeros((5, 5))
    for there in product([False, True], repeat=4):
        exact[sum(there)] += np.where(there, chances, 1 - chances).prod(-1)
    expected = exact[list(numbers)].sum(0) / (1 if 0 in numbers else 1 - exact[0])
    assert np.exp(assign(parse(text), found, TEMPLATES, 8).tallies[0]) == pytest.approx(expected, abs=1e-2)


@pytest.mark.parametrize(
    ("text", "boxes", "holds"),
    [
        ("a dog without a cat", ([LEFT], []), True),
        ("a dog without a cat", ([LEFT], [RIGHT]), False),
        ("dog & !(cat, left of, dog)", ([LEFT], [RIGHT]), True),
        ("dog & !(cat, left of, dog)", ([RIGHT], [LEFT]), False),
        ("dog & !(cat, left of, dog)", ([RIGHT, LEFT], [MIDDLE]), True),
        ("!(cat, left of, dog)", ([RIGHT], [LEFT]), True),
        ("!(cat, left of, dog)", ([LEFT], [RIGHT]), False),
        ("!(cat, between, lamp, vase)", ([LEFT], [MIDDLE], [RIGHT]), True),
        ("!(cat, between, lamp, vase)", ([MIDDLE], [LEFT], [RIGHT]), False),
        ("two men not wearing hats", ([LEFT, RIGHT], []), True),
        ("two dogs left of a cat", ([LEFT, MIDDLE], [RIGHT]), True),
        ("two dogs left of a cat", ([LEFT, RIGHT], [MIDDLE]), False),
        ("(cat, between, lamp, vase)", ([MIDDLE], [RIGHT], [LEFT]), True),
        ("(cat, between, lamp, vase)", ([LEFT], [MIDDLE], [RIGHT]), False),
        ("a man taller than a woman", ([TALL], [LEFT]), True),
        ("a man taller than a woman", ([LEFT], [TALL]), False),
        ("the tallest man left of a tree", ([LEFT, TALL], [RIGHT]), True),
        ("the tallest man left of a tree", ([LEFT, TALL], [MIDDLE]), False),
        ("a dog on the right", ([RIGHT],), True),
        ("a dog on the right", ([LEFT, MIDDLE],), False),
        ("at least 80 dogs", ([LEFT, MIDDLE],), False),
    ],
)
def test_conditions_mean_what_they_say(text, boxes, holds):
    [chance] = np.exp(total(parse(text), scene(*boxes), 8)[0])
    assert chance > 0.9 if holds else chance < 0.25


def test_doubtful_instances_that_are_alike_are_counted_together():
    found = scene([LEFT, MIDDLE, RIGHT])
    found.logits[0, 0, :3] = -2
    one, two = (assign(parse(f"exactly {n} dogs"), found, TEMPLATES, 8).tallies[0] for n in (1, 2))
    assert two > one


def test_of_two_sure_instances_the_larger_is_chosen():
    for boxes in ([[0, 0, 0.05, 0.05], RIGHT], [RIGHT, [0, 0, 0.05, 0.05]]):
        assert assign(parse("a dog"), scene(boxes), TEMPLATES, 8).boxes[0][0].tolist() == pytest.approx(RIGHT)


def test_the_most_phrases_each_get_a_region_of_their_own():
    query = parse(" & ".join(f"(thing{n}, left of, thing{n + 1})" for n in range(23)))
    found = random_candidates(0, 24, each=30, regions=32)
    chosen = assign(query, found, TEMPLATES, 24).chosen
    assert {len({found.regions[photo, n, chosen[n][photo]] for n in range(24)}) for photo in range(5)} == {24}
