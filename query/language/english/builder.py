"""Adds each kind of piece to a draft of the graph.

In every function, `link` holds the words since the previous piece that was added, and `ahead` holds the
kinds of the next few pieces.
"""

from collections.abc import Sequence
from dataclasses import replace

from deixis.query.graph import Count, Extreme, Phrase, Position, Relation
from deixis.query.language.english.draft import ABSENT, Draft, Owner
from deixis.query.language.english.lexicon import BODY_PARTS, CLOTHING, COLOURS, DETERMINERS, DEVICES
from deixis.query.language.english.links import Link
from deixis.query.language.english.nouns import head_of
from deixis.query.language.english.reference import elided, mentioned, pronoun_ends, subjects_of

# These make their object a belonging, which need not be in the photo if it is denied.
_OWNING = ("with", "wearing", "holding", "carrying", "containing", "showing", "including")
_ELLIPSES = ("one", "another", "other")
_UNSAID: dict[str, Position] = {
    "above": "top",
    "below": "bottom",
    "in front of": "foreground",
    "behind": "background",
}
_MIRRORED: dict[str, Position] = {"left": "right", "right": "left", "top": "bottom", "bottom": "top"}


def add_noun(draft: Draft, phrase: Phrase, link: Link, ahead: Sequence[str]) -> bool:
    """Adds a noun and its relations to earlier nouns. Returns whether the noun is ruled out."""
    if head_of(phrase) in _ELLIPSES:
        if not (named := elided(draft, phrase)):
            if ahead[:1] == ["position"] and "noun" in ahead and draft.subjects and draft.is_pair(draft.last):
                draft.amend(draft.last, plural=False, count=None)  # "two dogs, one on the left and one ..."
            return False
        phrase = named
    if not draft.subjects and link.negated and link.verbal:  # "photos that do not show people"
        link = replace(link, relations=(), excludes=True)
    new = mentioned(draft, phrase, link, ahead) if draft.subjects else None
    if new is None:
        count = None if link.excludes and phrase.count == Count(1, 1) else phrase.count  # "not a single cat"
        new = draft.add(replace(phrase, negated=phrase.negated or link.excludes, count=count))
    if link.relations and _is_fronted(draft, link, ahead):
        draft.waiting += [Relation(-1, name, new, link.negated) for name in link.relations]
    elif link.relations and draft.subjects and not draft.waiting:
        for name in link.relations:
            _relate(draft, name, new, link)
        draft.partners = []
    elif not _continues_list(draft, new, link, ahead):
        _begin(draft, new, link)
    draft.mentions.append(new)
    _tie_absence_to_wearer(draft, new, link)
    return draft.phrases[new].negated


def add_pronoun(draft: Draft, pronoun: str, link: Link, ahead: Sequence[str]) -> None:
    """Adds a relation whose object is a pronoun: "a bed with a lamp above it"."""
    if not draft.subjects:
        return
    if link.has("and", "pause", "clause") and not link.verbal and ahead[:1] in (["noun"], ["is"], ["there"]):
        draft.waiting += [Relation(-1, name, draft.subjects[-1], link.negated) for name in link.relations]
    elif link.relations and (ends := pronoun_ends(draft, pronoun, link)):
        draft.detach(ends[0])
        draft.relations += [Relation(ends[0], name, ends[1], link.negated) for name in link.relations]


def add_stranded(draft: Draft, preposition: str, link: Link) -> None:
    """Adds a preposition that has no object: "a bed with a cat underneath", "a bird above"."""
    if not draft.mentions or preposition in ("on", "off", "down", "outside"):
        return
    if preposition == "around":
        link = replace(link, relations=() if draft.phrases[draft.last].negated else ("near",))
    if draft.how_owned(draft.last) in ("with", *ABSENT) and not link.finite:
        add_pronoun(draft, "it", link, ())
    elif not link.verbal and (
        where := "top" if preposition == "on top" else _UNSAID.get("".join(link.relations))
    ):
        add_position(draft, where, link, ())


def add_mutual(draft: Draft, link: Link) -> None:
    """Adds a relation that ends in "each other", between two nouns or the two things of a pair."""
    if len(draft.partners) > 1:
        *_, first, second = draft.partners
    elif draft.subjects and draft.is_pair(first := draft.subjects[-1]) and link.relations:
        second = draft.divide(first)
        draft.partners = [first, second]
    else:
        return
    draft.relations += [Relation(first, name, second, link.negated) for name in link.relations]


def add_position(draft: Draft, where: Position, link: Link, ahead: Sequence[str]) -> None:
    """Places the thing that was just named, or the next one if the position comes first."""
    placed = draft.mentions and draft.phrases[draft.last].position and ahead[:1] == ["noun"]
    if not draft.mentions or placed or (draft.subjects and _is_fronted(draft, link, ahead)):
        draft.waiting_position = where
        return
    at = _described(draft, link)
    draft.detach(at)
    for one in draft.partners if at in draft.partners and link.plural else [at]:
        draft.amend(one, position=_MIRRORED.get(where) if link.has("not") else where)


def add_extreme(draft: Draft, extreme: Extreme, link: Link) -> None:
    if draft.mentions and not link.has("not"):
        draft.amend(_described(draft, link), extreme=extreme)


def add_bound(draft: Draft, bound: str) -> None:
    """Applies the words that follow the noun of a count: "three dogs or more", "two people only"."""
    if draft.mentions and (count := draft.phrases[draft.last].count) and bound not in ("or more", "at least"):
        upper = bound in ("or fewer", "or less", "at most")
        draft.amend(draft.last, count=Count(0 if upper else count.least, count.least))


def add_attribute(draft: Draft, attribute: Phrase, link: Link) -> None:
    """Puts an adjective that follows its noun into the noun's name: "the car is red"."""
    if draft.subjects:
        at = draft.subjects[-1] if link.finite else draft.last
        names = tuple(f"{word} {name}" for word in attribute.names for name in draft.phrases[at].names)
        if link.has("not"):
            draft.add(replace(attribute, names=names, negated=True))
        else:
            draft.amend(at, names=names)


def add_expression(draft: Draft, verb: str, link: Link) -> None:
    """Names "a woman smiling" as "smiling woman". `verb` is in its -ing form."""
    beings = draft.beings() if draft.subjects and not link.has("not", "without") else []
    if beings and not draft.phrases[draft.last].negated:
        at = beings[0] if link.finite or link.has("and", "pause", "clause") else beings[-1]
        for one in draft.partners if at in draft.partners else [at]:
            if draft.is_being(one):
                names = (name.rpartition(" ") for name in draft.phrases[one].names)
                draft.amend(one, names=tuple(f"{first} {verb} {head}".strip() for first, _, head in names))


def _tie_absence_to_wearer(draft: Draft, new: int, link: Link) -> None:
    """Reads "a cyclist without a helmet" as one who wears none, whatever other people in the photo wear."""
    phrase = draft.phrases[new]
    if not phrase.negated or not draft.subjects or link.has("clause"):
        return
    heads = {name.rpartition(" ")[2] for name in phrase.names}
    wearers = [at for at in draft.beings() if draft.is_person(at)] or draft.beings()
    is_tied = any(new in (relation.subject, relation.object) for relation in draft.relations)
    if wearers and not is_tied and (heads <= CLOTHING or heads <= BODY_PARTS - {"face"}):
        draft.relations.append(Relation(wearers[-1], "wearing" if heads <= CLOTHING else "with", new))


def _described(draft: Draft, link: Link) -> int:
    """Returns the phrase that a position or a superlative is said of."""
    is_of_subject = link.finite or link.has("setting")
    return draft.subjects[-1] if is_of_subject and draft.subjects else draft.wearer(draft.last)


def _is_fronted(draft: Draft, link: Link, ahead: Sequence[str]) -> bool:
    """Returns whether a relation or position comes before its subject: "left of a tree is a dog"."""
    if not draft.subjects:
        return not link.verbal and not draft.waiting
    inverted = ahead[:1] == ["there"] or ahead[:2] == ["is", "noun"]
    return inverted and link.has("and", "pause", "clause")


def _begin(draft: Draft, new: int, link: Link) -> None:
    """Records a noun that is the object of no relation, as a new subject or as an absence."""
    if link.excludes and draft.subjects and not draft.waiting:
        draft.owners[new] = Owner(draft.wearer(draft.last), "without" if link.excludes_list else "with no")
        return
    draft.partners = [*draft.partners, new] if link.kinds == ("and",) else [new]
    draft.subjects.append(new)
    draft.relations += [replace(relation, subject=new) for relation in draft.waiting]
    draft.amend(new, position=draft.waiting_position or draft.phrases[new].position)
    draft.waiting, draft.waiting_position = [], None


def _continues_list(draft: Draft, new: int, link: Link, ahead: Sequence[str]) -> bool:
    """Joins a noun to the one before, as in "a hat and a scarf". Returns whether it did."""
    if not draft.mentions or not link.kinds or not {"and", "pause"}.issuperset(link.kinds):
        return False
    phrase, last = draft.phrases[new], draft.last
    open_ended = draft.waiting or draft.relations
    before = open_ended[-1] if open_ended and open_ended[-1].object == last else None
    if before and before.relation == "between" and before.second_object is None:
        open_ended[-1] = replace(before, second_object=new)
        return True
    if draft.phrases[last].negated:
        bare = phrase.text.split()[0].lower() not in DETERMINERS and not phrase.count
        listed = bare or (link.kinds == ("and",) and draft.how_owned(last) == "without" and not phrase.count)
        if listed and ahead[:1] not in (["preposition"], ["position"], ["verb"], ["is"]):
            draft.amend(new, negated=True)
        return draft.phrases[new].negated
    if not before or draft.waiting or before.relation not in _OWNING:
        return False
    if head_of(phrase) not in CLOTHING and (
        before.relation == "wearing" or ahead[:1] == ["is"] or draft.is_being(new)
    ):
        return False
    draft.relations.append(replace(before, object=new))
    draft.owners[new] = Owner(before.subject, before.relation)
    return True


def _relate(draft: Draft, name: str, new: int, link: Link) -> None:
    """Adds the relation `name`, whose object is the phrase `new`."""
    phrase = draft.phrases[new]
    if name in ("in", "wearing") and set(phrase.text.lower().split()) <= COLOURS | {"all", "and", "or"}:
        draft.amend(new, names=tuple(f"{colour} clothing" for colour in phrase.names))
    subjects = subjects_of(draft, name, draft.phrases[new], link)
    subject = subjects[-1]
    if name == "in" and head_of(draft.phrases[new]) in CLOTHING and draft.is_being(subject):
        name = "wearing"
    if name == "on" and head_of(phrase) in DEVICES and draft.is_person(subject):
        name = "using"
    owning = name in _OWNING and not link.passive
    # "Not wearing a hat" needs no hat in the photo, where "not on a sofa" does need the sofa.
    absent = owning and (link.negated or draft.phrases[subject].negated) and new not in draft.mentions
    if absent:
        draft.amend(new, negated=True)
    if owning or (link.verbal and name.endswith("ing") and not link.passive):
        draft.owners[new] = Owner(subject, name)
    if name == "with" and draft.phrases[new].negated and not draft.phrases[subject].negated:
        draft.owners[new] = Owner(subject, "with no")  # absent anywhere, as after "without"
        return
    for one in subjects:
        ends = (new, one) if link.passive else (one, new)
        draft.relations.append(Relation(ends[0], name, ends[1], link.negated and not absent))
