"""Grounds a sentence's phrases in one photo, and ranks sentences by how well they describe it."""

from collections.abc import Sequence
from dataclasses import replace

from deixis.models.odds import sigmoid
from deixis.models.regions import Regions
from deixis.query.graph import Phrase, Query
from deixis.query.grounding.grounder import Grounder
from deixis.query.grounding.mentions import Mentions, Sentence
from deixis.query.hit import Grounding, Match
from deixis.query.language.limits import check_phrases, check_text
from deixis.query.language.words import split_words
from deixis.query.parse import parse_caption
from deixis.query.ranking.assignment import is_required
from deixis.query.ranking.encoded_query import GEOMETRIC
from deixis.query.ranking.matches import in_pixels, matches_of, rounded
from deixis.query.ranking.phrase_vectors import NAME, PhraseVectors
from deixis.query.ranking.ranker import Ranker
from deixis.query.teaching.lexicon import Lexicon
from deixis.query.teaching.names import phrase_with

_MIN_PLACED_SCORE = 0.2  # the least score at which a region in the stated place overrides PRN's choice


def marked(sentence: str, phrases: Sequence[str] | None, lexicon: Lexicon) -> tuple[Sentence, Query]:
    """Return the sentence with its phrases, which are found if they are not given, and its graph."""
    query = lexicon.read(sentence, parse_caption)
    if phrases is None:
        # "Two people facing each other" is two phrases of a graph, and one group here.
        spans: dict[object, Phrase] = {}
        for phrase in query.phrases:
            key = phrase.span or id(phrase)
            spans[key] = replace(spans[key], plural=True) if key in spans else phrase
        return Sentence(sentence, list(spans.values())), query
    check_phrases(len(phrases))
    for phrase in filter(str.strip, phrases):
        check_text(phrase)
    given, words = Sentence.marked(sentence, phrases).phrases, lexicon.words()
    return Sentence(sentence, [phrase_with(words, phrase) for phrase in given]), query


def ground(ranker: Ranker, photo: Regions, marked: tuple[Sentence, Query]) -> Grounding:
    (text, phrases), query = marked
    width, height = photo.sizes[0].tolist()
    named = [
        number for number, phrase in enumerate(phrases) if split_words(phrase.text) and is_required(phrase)
    ]
    matches: list[Match | None] = [None] * len(phrases)
    if named:
        mentions = Mentions.of(
            [Sentence(text, [_with_best_name(ranker, photo, phrases[n]) for n in named])], [0], ranker.text
        )
        ranking = Grounder(ranker.heads, ranker.text, mentions, photo).ranking()
        placed = _placed(ranker, photo, query)
        for number, box, score in zip(named, ranking.best, sigmoid(ranking.scores.max(-1)), strict=True):
            start, end = phrases[number].span or (0, 0)
            found = (match for (first, last), match in placed.items() if first < end <= last and start < last)
            match = next(found, Match("", in_pixels(box, width, height), rounded(score), 0))
            matches[number] = Match(phrases[number].text, match.box, match.score, number)
    return Grounding(width, height, tuple(matches), tuple(phrase.text for phrase in phrases))


def describe(ranker: Ranker, photo: Regions, queries: Sequence[Query]) -> list[tuple[str, float]]:
    """Return the sentences with the scores that a search would give this photo, best first."""
    logits = [ranker.score(ranker.encode(query), photo).logits[0] for query in queries]
    ranked = sorted(zip(queries, logits, strict=True), key=lambda pair: -pair[1])
    return [(query.text, rounded(sigmoid(logit).item())) for query, logit in ranked]


def _with_best_name(ranker: Ranker, photo: Regions, phrase: Phrase) -> Phrase:
    """Return a phrase such as "a cat or a dog" with only the name that scores best in the photo."""
    logits = photo.logits(PhraseVectors.of([phrase], ranker.text).detector[0, :, NAME])[0].max(-1)
    return replace(phrase, names=(phrase.names[logits.argmax()],))


def _placed(ranker: Ranker, photo: Regions, query: Query) -> dict[tuple[int, int], Match]:
    """Return, by span, the single things that the sentence picks out by geometry ("the dog on the left").

    Captions seldom say such things, so these come from a search's joint assignment of the same PRN's scores.
    """
    links = [link for link in query.relations if link.relation in GEOMETRIC - {"above", "below", "between"}]
    wanted = {end for link in links for end in (link.subject, link.object)}
    wanted |= {n for n, p in enumerate(query.phrases) if p.extreme or p.position not in (None, "background")}
    if not wanted:
        return {}
    matches, _ = matches_of(ranker.score(ranker.encode(replace(query, scene="")), photo), 0)
    return {
        phrase.span: match
        for match in matches
        if match.phrase_index in wanted and match.score >= _MIN_PLACED_SCORE
        if (phrase := query.phrases[match.phrase_index]).span and not phrase.plural
    }
