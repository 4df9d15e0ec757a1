"""Cuts a sentence into chunks: the cues, the tagger's noun phrases, and the words left over."""

from collections.abc import Iterator, Sequence

from deixis.models.pooling.relations import is_verb_form
from deixis.query.language.english.cues import Chunk, find_cues, is_nominal
from deixis.query.language.english.intangible import is_intangible
from deixis.query.language.english.lexicon import (
    ARTICLES,
    ATTRIBUTES,
    COLOURS,
    DETERMINERS,
    listed_nouns,
    singular,
    word_set,
)
from deixis.query.language.tagger import BEGIN, END, MIDDLE, OUTSIDE, SINGLE, shipped_tagger
from deixis.query.language.words import PAUSE

_INSIDE = (BEGIN, MIDDLE, END, SINGLE)
_NEEDS_OBJECT = (" of", " to", " than", " from")
_COMPOUNDING = word_set("capped colored coloured covered filled haired lined shaped sized themed")
_POSSESSION_VERBS = word_set("carries carrying holding holds wearing wears")
_PICTURES = word_set("photo photograph picture pic selfie")
_CONNECTIVES = ("and", PAUSE)

# Words that are not verbs, whatever their place. "Left" is one, but what was left is no longer in the photo.
_NOT_VERBS = word_set("""
    about after again all almost alone also as away back both can did do does during each even for forward
    from here if left like may might now of only out perhaps right so still than then this to together too
    until up what will yet 's
""")


def chunk_sentence(words: Sequence[str]) -> list[Chunk]:
    """Returns chunks that cover the normalised words, in order."""
    cues = list(find_cues(words))
    spans = shipped_tagger().spans(words, _constraints(words, cues))
    known = {cue.start: cue for cue in cues if cue.kind != "quantity"}
    taken = {at for cue in known.values() for at in range(cue.start, cue.end)}
    for start, end in spans:
        if taken.isdisjoint(range(start, end)) and not _NOT_VERBS.issuperset(words[start:end]):
            known[start] = Chunk("noun", start, end, " ".join(words[start:end]))
    chunks: list[Chunk] = []
    while (at := chunks[-1].end if chunks else 0) < len(words):
        chunks.append(known.get(at) or _leftover(words, at))
    return _reorder(_negate_possessions(_mark_intangibles(_mark_attributes(_recover_nouns(chunks)))))


def _constraints(words: Sequence[str], cues: Sequence[Chunk]) -> Iterator[tuple[int, Sequence[int]]]:
    """Yields the index of each word that a rule can place, and the tags that the tagger may give it."""
    free = set(range(len(words)))
    for cue in cues:
        first = (BEGIN, MIDDLE) if words[cue.start - 1] == "of" else (BEGIN,)  # "a group of at least five"
        free -= set(range(cue.start, cue.end))
        for at in range(cue.start, cue.end):
            yield at, (OUTSIDE,) if cue.kind != "quantity" else first if at == cue.start else (MIDDLE,)
    for at in sorted(free):
        word, before = words[at], words[at - 1] if at else ""
        after = words[at + 1] if at + 1 in free else ""
        if (at > 1 and before == "not" and words[at - 2] in ("do", "does", "did")) or before in (
            "they",
            "he",
            "she",
        ):
            yield at, (OUTSIDE,)
        elif after and _is_compound(word, after):
            yield at, (BEGIN, MIDDLE)
        elif word in _COMPOUNDING and before and after and is_nominal(before) and is_nominal(after):
            yield at, (MIDDLE,)  # "a snow covered slope"
        elif word in ("nobody", "somebody", "someone"):
            yield at, (SINGLE,) if after != "'s" else (BEGIN,)
        elif word in ARTICLES and after:
            yield at, (BEGIN, MIDDLE)
        elif word in _CONNECTIVES and before in COLOURS and after in COLOURS:
            yield at, (MIDDLE,)
        elif word in _CONNECTIVES and (after in DETERMINERS or not _is_adjective(before)):
            yield at, (OUTSIDE,)
        elif word in COLOURS and before in ARTICLES:
            yield at, _INSIDE


def _is_compound(first: str, second: str) -> bool:
    """Returns whether two words name one thing, as "teddy bears" do, although "bears" could be a verb."""
    return (
        second.endswith("s") and not first.endswith("ing") and f"{first} {singular(second)}" in listed_nouns()
    )


def _is_adjective(word: str) -> bool:
    tag_shares = shipped_tagger().tag_shares(word)
    return word == PAUSE or (word != "orange" and tag_shares is not None and tag_shares.last <= 3)


def _leftover(words: Sequence[str], at: int) -> Chunk:
    """Returns the chunk for one word that is neither a cue nor part of a noun phrase."""
    word = words[at]
    if word in _CONNECTIVES:
        return Chunk("and" if word == "and" else "pause", at, at + 1, word)
    is_adverb = word.endswith("ly") and word not in ("fly", "apply")
    is_verb = word not in _NOT_VERBS and word not in DETERMINERS and not is_adverb and word.isalpha()
    before, after = words[at - 1] if at else "", words[at + 1] if at + 1 < len(words) else ""
    acts = is_verb_form(word) or not is_nominal(word) or (before == "to" and after in DETERMINERS)
    return Chunk("verb" if is_verb and acts and after != "than" else "word", at, at + 1, word)


def _recover_nouns(chunks: list[Chunk]) -> list[Chunk]:
    """Marks a likely verb as a noun where the grammar needs one, as in "skis above a tie"."""
    kept: list[Chunk] = []
    for chunk, after in zip(chunks, [*chunks[1:], None], strict=True):
        if kept and kept[-1].end > chunk.start:
            continue
        needed = not kept or kept[-1].kind in ("filler", "preposition", "without")
        needed |= [other.kind for other in kept[-2:]] in (["noun", "or"], ["noun", "and"]) and _is_thing(
            chunk.value
        )
        if needed and chunk.kind in ("verb", "word") and _can_be_noun(chunk.value):
            if not after or after.kind not in ("noun", "word"):
                chunk = chunk._replace(kind="noun")
            elif (
                after.kind == "noun" and is_nominal(after.value.split()[0]) and not is_verb_form(chunk.value)
            ):
                chunk = Chunk("noun", chunk.start, after.end, f"{chunk.value} {after.value}")  # "stop sign"
        kept.append(chunk)
    return kept


def _is_thing(word: str) -> bool:
    tag_shares = shipped_tagger().tag_shares(word)
    return tag_shares is not None and tag_shares.outside <= 2


def _can_be_noun(word: str) -> bool:
    tag_shares = shipped_tagger().tag_shares(word)
    rarely_verb = tag_shares is None or tag_shares.outside <= (6 if word.endswith("ing") else 9)
    return word == "can" or (rarely_verb and word not in _NOT_VERBS)


def _mark_attributes(chunks: list[Chunk]) -> list[Chunk]:
    """Marks the adjective of "the car is red" as an attribute of the car, and not a thing of its own."""
    for i, chunk in enumerate(chunks):
        before = [other.kind for other in chunks[max(0, i - 2) : i]]
        adjectives = set(chunk.value.split()) - {"and", "or"}
        # Only a colour can be denied: the detector cannot tell a "tall man" well enough to rule one out.
        allowed = ATTRIBUTES if before[-1:] == ["is"] else COLOURS if before == ["is", "not"] else set()
        if adjectives and adjectives <= allowed:
            chunks[i] = chunk._replace(kind="attribute")
    return chunks


def _mark_intangibles(chunks: list[Chunk]) -> list[Chunk]:
    """Marks as settings the nouns that get no box: a mood, a year, a sign's words, a photo being taken."""
    for i, chunk in enumerate(chunks):
        if chunk.kind == "noun":
            words, before = chunk.value.split(), chunks[i - 1].value if i else ""
            quoted = before in ("says", "saying", "reads")
            taken = before in ("take", "takes", "taking", "for") and singular(words[-1]) in _PICTURES
            worn = any(other.value in ("wearing", "wears", "dressed") for other in chunks[max(0, i - 2) : i])
            monochrome = chunk.value == "black and white" and not worn
            opens = i == 0 and words[0] == "something" and all(p.kind != "preposition" for p in chunks[1:2])
            if quoted or taken or opens or monochrome or is_intangible(words):
                chunks[i] = chunk._replace(kind="setting")
    return chunks


def _negate_possessions(chunks: list[Chunk]) -> list[Chunk]:
    """Reads "nobody is wearing a hat" as "no hat", since it does not rule out people."""
    kept: list[Chunk] = []
    for chunk in chunks:
        said = [other for other in kept if other.kind != "is"]
        if chunk.value in _POSSESSION_VERBS and said and said[-1].value == "nobody":
            del kept[kept.index(said[-1]) :]
            chunk = Chunk("without", said[-1].start, chunk.end, "no")
        kept.append(chunk)
    return kept


def _reorder(chunks: list[Chunk]) -> list[Chunk]:
    """Puts each relation directly before its object: "to the cat's left", "a dog, left of, a cat"."""
    kept: list[Chunk] = []
    for chunk in chunks:
        kinds = [other.kind for other in kept[-2:]]
        if chunk.kind == "hand" and kinds[1:] == ["noun"] and kept[-2].value in ("to", "on", "at"):
            kept[-2] = kept[-2]._replace(kind="preposition", value=f"{chunk.value} of")
        leads = kinds[-1:] == ["preposition"] and (
            kinds[0] == "pause" or kept[-1].value.endswith(_NEEDS_OBJECT)
        )
        if chunk.kind == "pause" and leads:
            continue
        kept.append(chunk)
    return kept
