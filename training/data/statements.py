"""The true and false statements that the fusion and the pooling weights learn from."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import cycle
from string import ascii_lowercase

import numpy as np
from numpy.typing import NDArray

from deixis.errors import UsageError
from deixis.models.backbone.projection import nouns
from deixis.models.backbone.text_encoder import TextEncoder
from deixis.models.boxes import area
from deixis.models.pooling.relations import OPPOSITES, PREPOSITIONS, SPATIAL
from deixis.models.regions import Regions
from deixis.query.graph import Count, Phrase, Query
from deixis.query.parse import parse_caption
from deixis.query.ranking.terms import SPECK
from deixis.training.data.corpus import Corpus
from deixis.training.data.labels import Judged

_LEAST_EXAMPLES = 2  # photos that must show a triplet, for it to become a query
_MOST_COUNTED = 4
_PARTNERS = 5  # of the commonest things
_NONSENSE = 60  # words
_SAMPLE = 1_000  # photos


@dataclass(frozen=True)
class Search:
    """A query, with what is known of its truth in each of a corpus's N photos."""

    query: Query
    kind: str
    true: NDArray[np.bool_]  # (N,)
    false: NDArray[np.bool_]  # (N,)
    decoys: NDArray[np.bool_]  # (N,): false, though the photo holds the right things
    certain: bool  # if not, `false` only means that no caption says it, so it is used only for ranking


@dataclass(frozen=True)
class Contrast:
    """A true and a false statement about one photo of a corpus."""

    photo: int
    kind: str
    true: Query
    false: Query


def judged_searches(corpus: Corpus, queries: Sequence[Judged]) -> list[Search]:
    """Return the judged queries. Photos of a data set that holds none of their answers are left unjudged."""
    judgements = corpus.judgements()
    masks = [judgements.of(judged) for judged in queries]
    named = {corpus.photos[row].source for true, _ in masks for row in np.flatnonzero(true)}  # pyright: ignore[reportCallIssue, reportArgumentType]
    scope = np.array([photo.source in named for photo in corpus.photos])
    return [
        Search(judged.query, judged.kind, true, false & scope, judgements.decoys(judged), certain=True)
        for judged, (true, false) in zip(queries, masks, strict=True)
    ]


def object_searches(corpus: Corpus) -> list[Search]:
    """Return a query for each name of an object, judged on the photos whose objects are all labelled."""
    held = [{thing.name for thing in photo.objects or ()} for photo in corpus.photos]
    scope, searches = np.array([photo.objects is not None for photo in corpus.photos]), []
    for name in sorted(set().union(*held)):
        true = np.array([name in names for names in held])
        query = Query(name, name, (Phrase(name, (name,)),))
        searches.append(Search(query, "object", true, scope & ~true, np.zeros_like(true), certain=True))
    return searches


def count_searches(corpus: Corpus) -> list[Search]:
    """Return queries for exact numbers of objects. A photo is unjudged if tiny objects would decide it."""
    scope, searches = np.array([photo.objects is not None for photo in corpus.photos]), []
    counts: dict[str, NDArray[np.intp]] = defaultdict(lambda: np.zeros((2, len(scope)), np.intp))
    for row, photo in enumerate(corpus.photos):
        for name, box in photo.objects or ():
            counts[name][:, row] += area(np.array(box)) >= SPECK, 1  # pyright: ignore[reportOperatorIssue]
    for name, (fewest, most) in sorted(counts.items()):
        for number in range(1, _MOST_COUNTED + 1):
            true, false = (fewest == number) & (most == number), ((most < number) | (fewest > number)) & scope
            if true.sum() > _LEAST_EXAMPLES:
                query = Query(name, name, (Phrase(name, (name,), count=Count(number, number)),))
                searches.append(Search(query, "count", true, false, false & (most > 0), certain=True))
    return searches


def absent_searches(corpus: Corpus, names: Sequence[str]) -> list[Search]:
    """Return a query for each name, which is taken to be false of every photo with captions.

    Every other name is asked for again in a relation to a thing that is often there, which must not make up
    for it.
    """
    false = np.array([bool(photo.captions) for photo in corpus.photos])
    things = Counter(thing.name for photo in corpus.photos for thing in photo.objects or ())
    partners = cycle(name for name, _ in things.most_common(_PARTNERS))
    triplets = zip(names[::2], cycle(SPATIAL), partners, strict=False)
    related = (_parsed(f"a {name} {relation} a {partner}") for name, relation, partner in triplets)
    alone = (Query(name, name, (Phrase(name, (name,)),)) for name in names)
    queries = [*alone, *filter(None, related)] if false.any() else []
    return [Search(query, "absent", false & False, false, false & False, certain=True) for query in queries]


def absent_names(corpus: Corpus, text: TextEncoder, random: np.random.Generator) -> list[str]:
    """Return, shuffled, nonsense words and the common nouns that hardly any of the photos can show.

    No caption or label holds those nouns. Some such things are everywhere and go unsaid, like eyebrows, so
    the ones that the detector sees most often are left out.
    """
    texts = [each.text for photo in corpus.photos for each in photo.captions]
    texts += [thing.name for photo in corpus.photos for thing in photo.objects or ()]
    said = {word.removesuffix("s") for each in texts for word in re.findall(r"\w+", each.lower())}
    unsaid = np.flatnonzero([noun.rpartition(" ")[2].removesuffix("s") not in said for noun in nouns()])
    if not 0 < len(unsaid) <= len(nouns()) // 2:  # few captions say little about what is absent
        unsaid = unsaid[:0]
    else:
        sample = Regions(corpus.records[:: 1 + len(corpus.records) // _SAMPLE])
        seen = np.quantile(sample.logits(text.projection.nouns[unsaid]).max(-1), 0.98, axis=0)
        unsaid = unsaid[np.argsort(seen)[: len(unsaid) * 2 // 3]]
    letters, listed = list(ascii_lowercase), nouns()
    nonsense = ["".join(random.choice(letters, random.integers(5, 9))) for _ in range(_NONSENSE)]
    return random.permutation([listed[row] for row in unsaid] + nonsense).tolist()


def verb_searches(corpus: Corpus) -> list[Search]:
    """Return a query for each named verb triplet, from the data sets that label every object too."""
    sources = {photo.source for photo in corpus.photos if photo.triplets and photo.objects}
    scope = np.array([photo.source in sources for photo in corpus.photos])
    answers: dict[tuple[str, str, str], set[int]] = defaultdict(set)
    for row in np.flatnonzero(scope).tolist():
        for subject, relation, object in corpus.photos[row].triplets:
            if subject.name and object.name and relation not in PREPOSITIONS.values():
                answers[subject.name, relation, object.name].add(row)
    held = [{thing.name for thing in photo.objects or ()} for photo in corpus.photos]
    searches = []
    for (subject, relation, object), rows in sorted(answers.items()):
        if len(rows) >= _LEAST_EXAMPLES and (query := _parsed(f"a {subject} {relation} a {object}")):
            true = np.isin(np.arange(len(scope)), list(rows))
            decoys = np.array([{subject, object} <= names for names in held]) & scope & ~true
            searches.append(Search(query, "verb", true, scope & ~true, decoys, certain=True))
    return searches


def described_searches(corpus: Corpus) -> list[Search]:
    """Return each caption and each true sentence as a query for the photos of which it was said."""
    answers: dict[tuple[str, str], list[int]] = defaultdict(list)
    for row, photo in enumerate(corpus.photos):
        for caption in photo.captions:
            answers["caption", caption.text].append(row)
        for choice in () if photo.captions else photo.choices:
            answers["statement", choice.true].append(row)
    searches, rows = [], np.arange(len(corpus.photos))
    sources = np.unique([str(photo.source) for photo in corpus.photos], return_inverse=True)[1]
    for (kind, text), said in answers.items():
        if query := _parsed(text):
            true = np.isin(rows, said)
            false = (sources == sources[said[0]]) & ~true
            searches.append(Search(query, kind, true, false, rows < 0, certain=False))
    return searches


def contrasts(corpus: Corpus) -> list[Contrast]:
    """Return the labelled choices, and each caption against the false sentences that swaps make of it."""
    found = []
    for row, photo in enumerate(corpus.photos):
        pairs = [("caption choice" if photo.captions else "choice", *choice) for choice in photo.choices]
        for caption in photo.captions:
            if query := _parsed(caption.text):
                pairs += [("swap", caption.text, false) for false in _swapped(query)]
        for kind, *texts in pairs:
            true, false = map(_parsed, texts)
            if true and false:
                found.append(Contrast(row, kind, true, false))
    return found


def _swapped(query: Query) -> Iterator[str]:
    """Yield the sentence with two roles swapped, with two attributes swapped, and as its mirror image."""
    text, phrases = query.text, query.phrases
    for link in query.relations[:1]:
        ends = phrases[link.subject].span, phrases[link.object].span
        if all(ends) and OPPOSITES.get(link.relation) != link.relation and link.relation != "with":
            yield from _exchanged(text, *filter(None, ends))
    attributes = {}
    for phrase in phrases:
        attribute = phrase.names[0].rpartition(" ")[0]
        if phrase.span and attribute and (start := text.lower().find(attribute, *phrase.span)) >= 0:
            attributes[attribute] = start, start + len(attribute)
    if len(attributes) > 1:
        yield from _exchanged(text, *list(attributes.values())[:2])
    sides = {"left": "right", "right": "left"}
    places = [link.relation for link in query.relations] + [phrase.position or "" for phrase in phrases]
    if any(side in place for side in sides for place in places):
        yield re.sub(r"\b(left|right)\b", lambda match: sides[match[0]], text.lower())


def _exchanged(text: str, *spans: tuple[int, int]) -> Iterator[str]:
    (a, b), (c, d) = sorted(spans)
    if b <= c and text[a:b].lower() != text[c:d].lower():
        yield text[:a] + text[c:d] + text[b:c] + text[a:b] + text[d:]


def _parsed(text: str) -> Query | None:
    with suppress(UsageError):  # too long to be a query
        return parse_caption(text)
    return None
