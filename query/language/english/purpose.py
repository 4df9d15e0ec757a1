"""Finds the words of a brief that say why a photo is wanted, such as "for the cover"."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from deixis.query.language.english.lexicon import is_animate, singular, word_set
from deixis.query.language.english.patterns import PHOTO
from deixis.query.language.words import PAUSE, Word, find_runs, without_words

_USES = (
    r"(?:cover|article|story|feature|piece|issue|edition|spread|page|homepage|website|site|blog|post|banner"
    r"|brochure|leaflet|flyer|poster|catalog(?:ue)?|newsletter|magazine|newspaper|report|presentation|slide"
    r"|deck|campaign|ad|advert|advertisement|promo|header|hero|thumbnail|column|section|supplement|op-ed"
    r"|editorial|chapter|textbook|calendar|postcard|client|project|pitch|launch|opener|guide|review|profile"
    r"|social media|socials|instagram|facebook|linkedin|twitter|youtube|print|web|email|mailer|app|packaging"
    r"|marketing|press release|(?:greetings?|christmas|birthday) card|invitation|menu|billboard|use)s?"
)
# After one of these, "for" leads to a thing in the photo: "a man reaching for the newspaper".
_TAKES_FOR = word_set("""
    ask asking asks dive dives diving go goes going look looking looks paying pays pose poses posing queuing
    reach reaches reaching ready run running runs search searches searching shop shopping shops wait waiting
    waits
""")
_CLAUSE = r"(?:(?!, )\S+ )"  # a word that is not a pause
_NOT_A_LINK = r"(?:(?!(?:,|on|in|at|with|of|and|to|for) )\S+ )"

_FOR_A_USE = re.compile(
    rf"(?<!\S)(?:(?:it|this) (?:is|'s) |suitable |needed |good |ideal )?"
    rf"for {_NOT_A_LINK}{{0,4}}{_USES} (?:{PHOTO} )?"
    rf"(?:(?:about|on|of) (?P<topic>{_CLAUSE}+?))?"
    rf"(?=$|, |(?:and|but|with|showing|please|we|i|ideally|preferably|in|by|that|next|this|tomorrow) )"
)
_FOR_OURS = re.compile(rf"(?<!\S)for (?:our|my|your|next|this|tomorrow|today) {_NOT_A_LINK}{{1,5}}(?=$|, )")
_TO_USE = re.compile(
    r"(?<!\S)(?:to|that (?:we |i )?(?:could|would|can|will)) (?:illustrate|accompany|promote|advertise"
    rf"|(?:go|run|use|be used|work) (?:with|alongside|in|on|as|for)(?= {_NOT_A_LINK}{{0,4}}{_USES} )) "
    rf"(?:{_NOT_A_LINK}{{0,4}}{_USES} (?:about |on )?)?(?P<topic>{_CLAUSE}+)?"
)
_ONGOING_PROJECT = re.compile(
    r"^(?:we|i) (?:'re|are|'m|am) (?:running|doing|writing|making|planning|working on|putting together) "
    rf"{_NOT_A_LINK}{{0,4}}{_USES} (?:(?:about|on) {_CLAUSE}+?)?(?:, |(?:and|so) (?=we |i |need |want ))"
)
_ASIDE = re.compile(
    r"(?<!\S)(?:ideally|preferably|if possible|if (?:we|you) have (?:one|any|it)|asap|urgently|maybe|perhaps"
    r"|or (?:something )?similar|or something(?= $| ,)|(?:that|this) (?:kind|sort) of thing"
    r"|(?:would|'d) be (?:great|good|nice|ideal|perfect)|(?:needed )?by "
    r"(?:tomorrow|(?:mon|tues|wednes|thurs|fri)day)"
    r"|(?:(?<=, )|^)(?:it )?(?:must|should|needs to|has to) (?:be|show|have|include)) "
)
# A brief that names no subject of its own, so that the topic of its article is all there is to search for.
_NO_SUBJECT = re.compile(rf"(?:.* )?(?:something|anything|{PHOTO}s?|visuals?|artwork)|")


class Purpose(NamedTuple):
    rest: list[Word]  # the words that remain
    dropped: list[Word]
    topic: list[Word]  # "burnout" in "something for an article on burnout", if nothing else is asked for


def split_purpose(words: Sequence[Word]) -> Purpose:
    """Separates the words of purpose from the description of the photo."""
    dropped: set[int] = set()
    topic: list[int] = []
    for pattern in (_ONGOING_PROJECT, _FOR_A_USE, _FOR_OURS, _TO_USE, _ASIDE):
        for found, run in find_runs(pattern, words):
            before = words[run.start - 1].text if run.start else PAUSE
            is_for = found[0].startswith("for ")
            if is_for and (before in _TAKES_FOR or is_animate(singular(words[run[-1]].text))):
                continue
            dropped.update(run)
            if said := found.groupdict().get("topic"):
                topic = list(run[-said.count(" ") :])
    rest = without_words(words, dropped)
    if topic and _NO_SUBJECT.fullmatch(" ".join(word.text for word in rest)):
        unsaid = [word for at, word in enumerate(words) if at not in topic]
        return Purpose([], unsaid, [words[at] for at in topic])
    return Purpose(rest, [words[at] for at in sorted(dropped)], [])
