"""Reads what a brief asks of the picture as a whole: empty space, a shape, a close-up, an impression."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, cast

from deixis.query.graph import Position, Shape
from deixis.query.language.english.patterns import PHOTO
from deixis.query.language.words import Word, find_runs, without_words

_END = r"(?=$|, |(?:and|with|please) )"
_LEAD = r"(?<!\S)(?:(?:and|but) )?(?:(?P<denied>no|not|without|with no|nothing) |with )?"

_AMOUNT = (
    r"(?:(?:lots|plenty|loads|a lot|a bit|an area|an expanse) of |(?:some|enough|more|a little|an?|the) )"
)
_BARE = r"(?:(?:empty|blank|plain|clear|clean|open|free|uncluttered|generous|ample|extra|big|large|blue) )"
_TEXT = (
    r"(?:text|copy|type|headline|heading|title|caption|logo|masthead|typography|lettering|quote|message"
    r"|slogan|tagline|strapline|overlay|cover ?line|branding|wording|word)s? "
)
_FOR_TEXT = (
    r"(?:for|to (?:put|add|place|overlay|drop|fit|write|set|run)|where (?:we can (?:put|add))?) ?"
    rf"(?:(?!, )\S+ ){{0,2}}?(?:{_TEXT})+(?:(?:and|or) (?:an? |the )?{_TEXT})?"
    r"(?:(?:can|could|will|to) (?:go|sit) )?"
)
_PLACE = r"(?:(?:top|upper|bottom|lower)[ -])?(?:left|right)|top|upper|bottom|lower|middle|cent(?:re|er)"
_WHERE = (
    rf"(?:(?:(?:on|at|to|in|along|across|up|down|towards?) )?(?:the |his |her |their |its )?(?:far )?"
    rf"(?:{_PLACE})(?: or (?:left|right))?(?:[ -]hand)? (?:(?:side|half|third|corner|edge|part) )?"
    rf"(?:of the (?:frame|{PHOTO}) |of )?"
    r"|(?:above|below|underneath|overhead|around|beside) (?:(?:him|her|them|it|the subject) (?:head )?)?"
    r"|(?:on|to|at) (?:one|the|either) side |in the foreground )"
)
_HIGH = {"top", "upper", "above", "overhead"}
_LOW = {"bottom", "lower", "below", "underneath", "foreground"}
_LEFT_OVER = re.compile(r"(?:space|room|side|third|half) left (?=for|to|empty|blank|clear|free)")  # no side
_SPACE = "(?:space|room|area|headroom|somewhere)"
_LEAVE = r"(?:(?:that |which )?(?:leave|leaving|leaves|needs?|has|allow|allowing) )?"

# Each of these wordings asks for empty space, and says nothing else.
_EMPTY_SPACE = re.compile(
    rf"{_LEAD}{_LEAVE}(?:"
    rf"{_AMOUNT}*{_BARE}*(?:(?:copy|negative|empty|blank|white|dead|text|headline)[ -]?space|headroom) "
    rf"(?!(?:shuttle|suit|station|ship|rocket|capsule|heater)s? ){_WHERE}?(?:{_FOR_TEXT}{_WHERE}?)?"
    rf"|{_AMOUNT}*{_BARE}*{_SPACE} (?:left )?{_WHERE}?{_FOR_TEXT}{_WHERE}?"
    rf"|(?:(?<=\bwith )|(?<=, )|(?<=\bleave )|^){_AMOUNT}*{_BARE}*space {_WHERE}{_END}"
    rf"|(?:lots|plenty) of (?:space|room) {_WHERE}?{_END}"
    rf"|(?:(?<=, )|(?<=\bwith )|(?<=\band ))(?:keep |leave )?{_WHERE}(?:is |left |kept )?"
    r"(?:empty|blank|clear|free) "
    rf"(?:{_FOR_TEXT}|{_END})"
    rf"|(?<=, )(?:empty|blank) {_WHERE}{_END}"
    rf"|(?<=, )(?:the )?{_TEXT}(?:goes|(?:will|to|can) (?:go|sit)) {_WHERE}"
    rf"|so (?:that )?(?:we|i) can (?:put|add|overlay) (?:\S+ )?{_TEXT}{_WHERE}?"
    r")"
)
# These also say what the space is made of, which the whole-photo model should read.
_EMPTY_SURFACE = re.compile(
    rf"{_LEAD}(?P<surface>(?P<amount>{_AMOUNT})*(?P<bare>{_BARE}*)"
    r"(?P<stuff>sky|wall|background|backdrop|water|sea|sand|snow|grass|floor|foreground) )"
    rf"{_WHERE}?(?:(?P<text>{_FOR_TEXT}){_WHERE}?)?"
)

_FORMAT = r"(?:orientation|format|crop|composition|framing|mode|aspect(?: ratio)?|ratio|layout|oriented)"
_PICTURE = rf"(?:{PHOTO}|portrait|close-?up|frame)s?"
_SHAPE = re.compile(
    rf"{_LEAD}(?:(?:in|as) )?(?:an? )?(?:"
    r"(?P<format>vertical|horizontal|portrait|landscape|square|upright|tall|wide"
    rf"|panoramic)[ -]{_FORMAT} (?:only |of )?"
    rf"|(?:(?<=\bin )|(?<=\bshot ))(?P<said>portrait|landscape) {_END}"
    r"|(?<!\bis )(?<!\bare )(?:shot )?(?P<last>vertical|horizontal|widescreen|panoramic)(?:ly|s)? "
    rf"(?:only )?{_END}"
    r"|(?:(?<=, )|^)(?P<alone>square|portrait|upright|9,16|16,9|1,1) (?:only )?"
    r"(?:$(?<!^square )(?<!^portrait )|(?=, ))"
    r")"
)
_SHAPED_PICTURE = re.compile(
    rf"(?:^|(?<=, )|(?<=\ba )|(?<=\bneed )|(?<=\bwant )|(?<=\bme )|(?<=\bsome )|(?<=\bany ))"
    rf"(?:(?P<shape>vertical|horizontal|widescreen|panoramic) (?=(?:\S+ )?{_PICTURE} |of )"
    rf"|(?P<square>square) (?={_PICTURE} ))"
)
_PANORAMA = re.compile(rf"{_LEAD}(?:an? )?panoramas? (?:of )?")
_SHAPES: dict[str, Shape] = {
    **dict.fromkeys(("vertical", "portrait", "upright", "tall", "9,16"), "vertical"),
    **dict.fromkeys(("horizontal", "landscape", "wide", "widescreen", "16,9"), "horizontal"),
    **dict.fromkeys(("square", "1,1"), "square"),
    "panoramic": "panorama",
}

_CLOSE_UP = re.compile(
    rf"{_LEAD}(?:in )?(?:an? )?(?:(?:very|extreme|tight) )?(?:"
    rf"(?:close[ -]?ups?(?! (?:to|against) )|macro|tight(?= {PHOTO}| crop)|(?:tightly|closely) "
    r"(?:cropped|framed))"
    rf"(?: (?:{PHOTO}|view|crop|portrait|detail)s?)?(?: of| on)?"
    r"|up close(?! to )|fill(?:s|ing) the frame) "
)

_IMPRESSION = re.compile(
    r"(?<!\S)(?:(?:that|which|to) )?(?:convey|evoke|evoking|symboli[sz]e|symboli[sz]ing|suggest|represent"
    r"|(?<=\bthat )feel|(?<=\bthat )capture)(?:s|ing)? (?:(?!, )\S+ )+"
)


@dataclass(frozen=True)
class Framing:
    rest: list[Word]  # the words that may name things
    scene_only: list[Word]  # words for the whole-photo model alone, such as "close-up of"
    empty: Position | Literal["anywhere"] | None
    shape: Shape | None
    close_up: bool


def split_framing(words: Sequence[Word]) -> Framing:
    """Separates the wishes about the whole picture from the words that say what is in it."""
    taken: set[int] = set()
    scene_only: set[int] = set()
    shape: Shape | None = None
    empty, close_up = None, False

    for found, run in find_runs(_EMPTY_SPACE, words):
        taken.update(run)
        if not found["denied"]:
            empty = _place(found[0]) or ("top" if "headroom" in found[0] else "anywhere")
    for found, run in find_runs(_EMPTY_SURFACE, words):
        is_vast = found["stuff"] == "sky" and (found["amount"] or "").endswith("of ")
        is_bare = found["stuff"] in ("sky", "wall") and re.search("empty|blank", found["bare"])
        if (found["text"] or is_vast or is_bare) and not found["denied"] and taken.isdisjoint(run):
            taken.update(run)
            scene_only.update(run[: found.string.count(" ", found.start(), found.end("surface"))])
            empty = _place(found[0]) or ("top" if found["stuff"] == "sky" else "anywhere")
    for pattern in (_SHAPE, _SHAPED_PICTURE):
        for found, run in find_runs(pattern, words):
            taken.update(run)
            if not found.groupdict().get("denied"):
                shape = _SHAPES[next(filter(None, found.groups()))]
    for pattern in (_PANORAMA, _CLOSE_UP, _IMPRESSION):
        for found, run in find_runs(pattern, words):
            if not found.groupdict().get("denied"):
                scene_only.update(set(run) - taken)
                shape = "panorama" if pattern is _PANORAMA else shape
                close_up |= pattern is _CLOSE_UP
            taken.update(run)
    return Framing(
        without_words(words, taken), [words[at] for at in sorted(scene_only)], empty, shape, close_up
    )


def _place(wording: str) -> Position | None:
    """Returns the part of the frame that a wording of empty space names, if it names one."""
    wording = _LEFT_OVER.sub("", wording)
    said = set(wording.replace("-", " ").split())
    level = "top" if said & _HIGH else "bottom" if said & _LOW else ""
    sides = said & {"left", "right"}
    place = f"{level} {sides.pop() if len(sides) == 1 else ''}".strip()
    return cast(Position, place) if place else "centre" if said & {"middle", "centre", "center"} else None
