"""Adds each kind of chunk to the graph that is being built.

In every function, `link` holds the words since the previous chunk that was added, and `ahead` holds the
kinds of the next few chunks.
"""

from collections.abc import Sequence
from dataclasses import replace

from deixis.query.graph import Count, Extreme, Phrase, Position, Relation
from deixis.query.language.english.lexicon import BODY_PARTS, CLOTHING, COLOURS, DETERMINERS, DEVICES
from deixis.query.language.english.links import Link
from deixis.query.language.english.nouns import head_of
from deixis.query.language.english.parse_state import ABSENT, Owner, ParseState
from deixis.query.language.english.reference import antecedent_of, elided, pronoun_ends, subjects_of

# These make their object a possession, which need not be in the photo if it is denied.
_POSSESSIVE_RELATIONS = ("with", "wearing", "holding", "carrying", "containing", "showing", "including")
_ELLIPSES = ("one", "another", "other")
_IMPLIED_POSITIONS: dict[str, Position] = {
    "above": "top",
    "below": "bottom",
    "in front of": "foreground",
    "behind": "background",
}
_MIRRORED: dict[str, Position] = {"left": "right", "right": "left", "top": "bottom", "bottom": "top"}


def add_noun(state: ParseState, phrase: Phrase, link: Link, ahead: Sequence[str]) -> bool:
    """Adds a noun and its relations to earlier nouns. Returns whether the noun is ruled out."""
    if head_of(phrase) in _ELLIPSES:
        if not (named := elided(state, phrase)):
            if ahead[:1] == ["position"] and "noun" in ahead and state.subjects and state.is_pair(state.last):
                state.update(state.last, plural=False, count=None)  # "two dogs, one on the left and one ..."
            return False
        phrase = named
    if not state.subjects and link.negated and link.verbal:  # "photos that do not show people"
        link = replace(link, relations=(), excludes=True)
    new = antecedent_of(state, phrase, link, ahead) if state.subjects else None
    if new is None:
        count = None if link.excludes and phrase.count == Count(1, 1) else phrase.count  # "not a single cat"
        new = state.add(replace(phrase, negated=phrase.negated or link.excludes, count=count))
    if link.relations and _is_fronted(state, link, ahead):
        state.fronted_relations += [Relation(-1, name, new, link.negated) for name in link.relations]
    elif link.relations and state.subjects and not state.fronted_relations:
        for name in link.relations:
            _relate(state, name, new, link)
        state.conjuncts = []
    elif not _continues_list(state, new, link, ahead):
        _add_unrelated(state, new, link)
    state.mentions.append(new)
    _tie_absence_to_wearer(state, new, link)
    return state.phrases[new].negated


def add_pronoun(state: ParseState, pronoun: str, link: Link, ahead: Sequence[str]) -> None:
    """Adds a relation whose object is a pronoun: "a bed with a lamp above it"."""
    if not state.subjects:
        return
    if link.has("and", "pause", "clause") and not link.verbal and ahead[:1] in (["noun"], ["is"], ["there"]):
        state.fronted_relations += [
            Relation(-1, name, state.subjects[-1], link.negated) for name in link.relations
        ]
    elif link.relations and (ends := pronoun_ends(state, pronoun, link)):
        state.drop_with(ends[0])
        state.relations += [Relation(ends[0], name, ends[1], link.negated) for name in link.relations]


def add_stranded(state: ParseState, preposition: str, link: Link) -> None:
    """Adds a preposition that has no object: "a bed with a cat underneath", "a bird above"."""
    if not state.mentions or preposition in ("on", "off", "down", "outside"):
        return
    if preposition == "around":
        link = replace(link, relations=() if state.phrases[state.last].negated else ("near",))
    if state.how_owned(state.last) in ("with", *ABSENT) and not link.finite:
        add_pronoun(state, "it", link, ())
    elif not link.verbal and (
        where := "top" if preposition == "on top" else _IMPLIED_POSITIONS.get("".join(link.relations))
    ):
        add_position(state, where, link, ())


def add_mutual(state: ParseState, link: Link) -> None:
    """Adds a relation that ends in "each other", between two nouns or the two things of a pair."""
    if len(state.conjuncts) > 1:
        *_, first, second = state.conjuncts
    elif state.subjects and state.is_pair(first := state.subjects[-1]) and link.relations:
        second = state.split_pair(first)
        state.conjuncts = [first, second]
    else:
        return
    state.relations += [Relation(first, name, second, link.negated) for name in link.relations]


def add_position(state: ParseState, where: Position, link: Link, ahead: Sequence[str]) -> None:
    """Places the thing that was just named, or the next one if the position comes first."""
    placed = state.mentions and state.phrases[state.last].position and ahead[:1] == ["noun"]
    if not state.mentions or placed or (state.subjects and _is_fronted(state, link, ahead)):
        state.fronted_position = where
        return
    at = _described_phrase(state, link)
    state.drop_with(at)
    for one in state.conjuncts if at in state.conjuncts and link.plural else [at]:
        state.update(one, position=_MIRRORED.get(where) if link.has("not") else where)


def add_extreme(state: ParseState, extreme: Extreme, link: Link) -> None:
    if state.mentions and not link.has("not"):
        state.update(_described_phrase(state, link), extreme=extreme)


def add_bound(state: ParseState, bound: str) -> None:
    """Applies the words that follow the noun of a count: "three dogs or more", "two people only"."""
    if state.mentions and (count := state.phrases[state.last].count) and bound not in ("or more", "at least"):
        upper = bound in ("or fewer", "or less", "at most")
        state.update(state.last, count=Count(0 if upper else count.least, count.least))


def add_attribute(state: ParseState, attribute: Phrase, link: Link) -> None:
    """Puts an adjective that follows its noun into the noun's name: "the car is red"."""
    if state.subjects:
        at = state.subjects[-1] if link.finite else state.last
        names = tuple(f"{word} {name}" for word in attribute.names for name in state.phrases[at].names)
        if link.has("not"):
            state.add(replace(attribute, names=names, negated=True))
        else:
            state.update(at, names=names)


def add_expression(state: ParseState, verb: str, link: Link) -> None:
    """Names "a woman smiling" as "smiling woman". `verb` is in its -ing form."""
    animates = state.animates() if state.subjects and not link.has("not", "without") else []
    if animates and not state.phrases[state.last].negated:
        at = animates[0] if link.finite or link.has("and", "pause", "clause") else animates[-1]
        for one in state.conjuncts if at in state.conjuncts else [at]:
            if state.is_animate(one):
                names = (name.rpartition(" ") for name in state.phrases[one].names)
                state.update(one, names=tuple(f"{first} {verb} {head}".strip() for first, _, head in names))


def _tie_absence_to_wearer(state: ParseState, new: int, link: Link) -> None:
    """Reads "a cyclist without a helmet" as one who wears none, whatever other people in the photo wear."""
    phrase = state.phrases[new]
    if not phrase.negated or not state.subjects or link.has("clause"):
        return
    heads = {name.rpartition(" ")[2] for name in phrase.names}
    wearers = [at for at in state.animates() if state.is_person(at)] or state.animates()
    is_tied = any(new in (relation.subject, relation.object) for relation in state.relations)
    if wearers and not is_tied and (heads <= CLOTHING or heads <= BODY_PARTS - {"face"}):
        state.relations.append(Relation(wearers[-1], "wearing" if heads <= CLOTHING else "with", new))


def _described_phrase(state: ParseState, link: Link) -> int:
    """Returns the phrase that a position or a superlative is said of."""
    is_of_subject = link.finite or link.has("setting")
    return state.subjects[-1] if is_of_subject and state.subjects else state.wearer(state.last)


def _is_fronted(state: ParseState, link: Link, ahead: Sequence[str]) -> bool:
    """Returns whether a relation or position comes before its subject: "left of a tree is a dog"."""
    if not state.subjects:
        return not link.verbal and not state.fronted_relations
    inverted = ahead[:1] == ["there"] or ahead[:2] == ["is", "noun"]
    return inverted and link.has("and", "pause", "clause")


def _add_unrelated(state: ParseState, new: int, link: Link) -> None:
    """Records a noun that is the object of no relation, as a new subject or as an absence."""
    if link.excludes and state.subjects and not state.fronted_relations:
        state.owners[new] = Owner(state.wearer(state.last), "without" if link.excludes_list else "with no")
        return
    state.conjuncts = [*state.conjuncts, new] if link.kinds == ("and",) else [new]
    state.subjects.append(new)
    state.relations += [replace(relation, subject=new) for relation in state.fronted_relations]
    state.update(new, position=state.fronted_position or state.phrases[new].position)
    state.fronted_relations, state.fronted_position = [], None


def _continues_list(state: ParseState, new: int, link: Link, ahead: Sequence[str]) -> bool:
    """Joins a noun to the one before, as in "a hat and a scarf". Returns whether it did."""
    if not state.mentions or not link.kinds or not {"and", "pause"}.issuperset(link.kinds):
        return False
    phrase, last = state.phrases[new], state.last
    open_ended = state.fronted_relations or state.relations
    before = open_ended[-1] if open_ended and open_ended[-1].object == last else None
    if before and before.relation == "between" and before.second_object is None:
        open_ended[-1] = replace(before, second_object=new)
        return True
    if state.phrases[last].negated:
        bare = phrase.text.split()[0].lower() not in DETERMINERS and not phrase.count
        listed = bare or (link.kinds == ("and",) and state.how_owned(last) == "without" and not phrase.count)
        if listed and ahead[:1] not in (["preposition"], ["position"], ["verb"], ["is"]):
            state.update(new, negated=True)
        return state.phrases[new].negated
    if not before or state.fronted_relations or before.relation not in _POSSESSIVE_RELATIONS:
        return False
    if head_of(phrase) not in CLOTHING and (
        before.relation == "wearing" or ahead[:1] == ["is"] or state.is_animate(new)
    ):
        return False
    state.relations.append(replace(before, object=new))
    state.owners[new] = Owner(before.subject, before.relation)
    return True


def _relate(state: ParseState, name: str, new: int, link: Link) -> None:
    """Adds the relation `name`, whose object is the phrase `new`."""
    phrase = state.phrases[new]
    if name in ("in", "wearing") and set(phrase.text.lower().split()) <= COLOURS | {"all", "and", "or"}:
        state.update(new, names=tuple(f"{colour} clothing" for colour in phrase.names))
    subjects = subjects_of(state, name, state.phrases[new], link)
    subject = subjects[-1]
    if name == "in" and head_of(state.phrases[new]) in CLOTHING and state.is_animate(subject):
        name = "wearing"
    if name == "on" and head_of(phrase) in DEVICES and state.is_person(subject):
        name = "using"
    owning = name in _POSSESSIVE_RELATIONS and not link.passive
    # "Not wearing a hat" needs no hat in the photo, where "not on a sofa" does need the sofa.
    absent = owning and (link.negated or state.phrases[subject].negated) and new not in state.mentions
    if absent:
        state.update(new, negated=True)
    if owning or (link.verbal and name.endswith("ing") and not link.passive):
        state.owners[new] = Owner(subject, name)
    if name == "with" and state.phrases[new].negated and not state.phrases[subject].negated:
        state.owners[new] = Owner(subject, "with no")  # absent anywhere, as after "without"
        return
    for one in subjects:
        ends = (new, one) if link.passive else (one, new)
        state.relations.append(Relation(ends[0], name, ends[1], link.negated and not absent))
