"""Reads a whole English query: its purpose, its framing, and the sentence that remains."""

import re
from collections.abc import Sequence
from dataclasses import replace
from itertools import groupby

from deixis.query.graph import Query
from deixis.query.language.english.framing import split_framing
from deixis.query.language.english.patterns import OPENING, PHOTO
from deixis.query.language.english.purpose import split_purpose
from deixis.query.language.english.sentence import read_sentence
from deixis.query.language.words import PAUSE, Word, find_runs, join_words, without_words

# What follows this is an idea, which no box holds: "something that says teamwork".
_IDEA = re.compile(
    rf"^(?:an? )?(?:something|anything|{PHOTO}s?) (?:(?:that|which|to) )?"
    r"(?:says?|saying|screams?|conveys?|conveying|evokes?|evoking|suggests?|represents?|representing"
    r"|symboli[sz]es|illustrating|about) (?=\S)"
)


def read_brief(text: str, words: Sequence[Word]) -> Query:
    """Returns the graph of English `words`, which were split from `text`."""
    purpose = split_purpose(words)
    request = _request(purpose.rest)
    framing = split_framing(without_words(purpose.rest, range(len(request))))
    request += (second := _request(framing.rest))  # "a vertical photo of" is a request once its shape is read
    said = without_words(framing.rest, range(len(second)))

    if idea := next((run for _, run in find_runs(_IDEA, said)), None):
        graph, scene = Query(text), said[idea.stop :]
        request += said[: idea.stop]
    else:
        graph, scene = read_sentence(text, said)
    scene = sorted([*scene, *framing.scene_only, *purpose.topic], key=lambda word: word.start)
    return replace(
        graph,
        scene=join_words(word.text for word in scene),
        empty=framing.empty,
        shape=framing.shape,
        close_up=framing.close_up,
        ignored=_as_typed(text, words, {*purpose.dropped, *request}),
    )


def _request(words: Sequence[Word]) -> list[Word]:
    """Returns the opening words that only ask, such as "we need", unless they are all that there is."""
    _, run = next(find_runs(OPENING, words))
    return list(words[: run.stop]) if run.stop < len(words) and not any(find_runs(_IDEA, words)) else []


def _as_typed(text: str, words: Sequence[Word], chosen: set[Word]) -> tuple[str, ...]:
    """Returns each unbroken run of the chosen words, as it stands in the text."""
    runs = (
        list(run) for is_chosen, run in groupby(words, lambda w: w in chosen and w.text != PAUSE) if is_chosen
    )
    return tuple(text[run[0].start : run[-1].end] for run in runs)
