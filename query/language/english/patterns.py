"""The wordings of the cues, as patterns over normalised words that each end in one space."""

import re
from typing import Literal

from deixis.query.language.english.lexicon import EXTREMES

type ChunkKind = Literal[
    "noun", "quantity", "attribute", "verb", "word", "preposition", "position", "extreme", "side", "hand",
    "without", "not", "and", "or", "pause", "clause", "is", "there", "who", "it", "they", "each_other",
    "bound", "order", "setting", "filler",
]  # fmt: skip

PHOTO = "(?:photo|photograph|picture|pic|image|shot|snapshot|snap)"
_FRAME = f"(?:the |this )?(?:{PHOTO}|frame|scene)"
_SIDEWAYS = "(?:left|right)"
_UPRIGHT = "(?:top|upper|bottom|lower)"
_DISTANCE = r"(?:a few|several|\d+|one|two|three|five|ten) (?:met(?:er|re)s?|feet|foot|inches|steps?|yards)"
_TIME = "(?:night|nighttime|daytime|day|dusk|dawn|sunset|sunrise|evening|morning|afternoon|noon|summer|winter"
_TIME += "|spring|autumn|year|month|week|weekend)"

OPENING = re.compile(
    rf"""(?:(?:please|hey|hi|hello|ok|,|(?:can|could|would|will)\ (?:you|i\ see)
            |do\ (?:i|we|you)\ have|(?:have\ (?:i|we|you)\ )?got(?=\ any)
            |(?:i|we)\ (?:'m|am|'re|are)\ after
            |(?:(?:the|my|our)\ )?(?:client|editor|designer|desk)
               \ (?:wants|needs|would\ like|is\ (?:after|looking\ for))
            |(?:dig\ (?:out|up)|send\ (?:me|us|over))|something\ like|(?:are|is)\ there
            |(?:(?:i|we)\ (?:(?:just|really|also|still)\ )?)?(?:want|need|require|(?:'d|would)\ like)
               (?:\ to\ (?:see|find))?|(?:let|help)\ me(?:\ see)?
            |(?:(?:i|we)\ (?:'m|am|'re|are)\ )?(?:(?:search|searching|look|looking)\ for|trying\ to\ find)
            |(?:show|find|get|give|fetch|bring)\ (?:me|us)|find|locate|(?:pull|bring)\ up
            |where\ (?:is|are|'s)|this\ is|(?:anything|everything|something)\ (?:with(?!\ no\ )|showing)
            |(?:show|get|list|search|display|fetch|retrieve|return)(?=\ (?:a|an|the|all|any|my|{PHOTO}s)\ )
            |show(?=\ \S+s\ ))\ )*
        (?:(?:(?:all|any|every|some|of|the|my|our|that|those|which|what|only|just|an?)\ )*
           (?:(?:{PHOTO}s?|scenes?)
              \ (?:of|with(?!\ no\ )|where|showing|having|containing|featuring|depicting|including|in\ which
                |(?:(?:that|which)\ )?(?:shows?|ha(?:ve|s)|contains?|includes?|features?)(?!\ no\ ))
             |{PHOTO}s?(?=\ (?:with|without|not|that|taken|from)\ )|{PHOTO}s(?=\ (?:in|at|on)\ ))\ )?""",
    re.VERBOSE,
)
"""A request, which says nothing about the photo."""

VIEW = re.compile(
    rf"(?:an? |the )?(?P<style>(?:\S+ ){{0,3}}?)"
    rf"(?:{PHOTO}|view|portrait|profile|headshot|screenshot)s? of (?=\S)"
)
"""A kind of picture, which the whole-photo model can judge and the detector cannot."""

CUE_PATTERNS: dict[ChunkKind, str] = {
    "preposition": rf"(?:(?:to|on|at) )?(?:the )?(?P<level>{_UPRIGHT}|above|below)[ -]"
    rf"(?P<across>{_SIDEWAYS}) of(?! {_FRAME} )",
    "order": rf"(?:from )?(?P<start>{_SIDEWAYS}|top|bottom) to (?:{_SIDEWAYS}|top|bottom)",
    "bound": r"or (?:more|fewer|less)|(?:only|exactly|and no more|at most|at least)(?= $| , )",
    "filler": rf"please|thanks|thank you|(?:somewhere |anywhere )?in (?:the|this) (?:{PHOTO}|frame)"
    rf"|{PHOTO}s|in (?:sight|view)|right(?= (?:in|at|on) )"
    rf"|(?:a (?:little )?bit|a little|{_DISTANCE})"
    rf"(?= (?:to the|{_SIDEWAYS} of|above|below|behind|in front|away) )",
    "extreme": rf"(?:f[au]rthest (?:to the |on the )?(?P<furthest>{_SIDEWAYS})"
    rf"|(?<!the )(?:the )?(?P<superlative>{'|'.join(word for word in EXTREMES if word.endswith('st'))})"
    r"(?: away)?(?: (?:to|from) (?:the camera|the viewer|me|us))?)",
    "position": rf"(?:(?:on|at|in|to|towards?|near|along|up) )?(?:the )?"
    rf"(?:far |very |dead |(?:cent(?:er|re)|middle)[ -](?={_SIDEWAYS}))?"
    rf"(?P<where>{_UPRIGHT}[ -]{_SIDEWAYS}|{_SIDEWAYS}|{_UPRIGHT}|middle|cent(?:ered|red|er|re)"
    rf"|(?:high|low)(?= in {_FRAME})"
    rf"|(?:fore|back) ?ground|distance|front|back)(?:[ -]hand(?= side| corner))?"
    rf"(?:(?<=top)[ -](?:middle|cent(?:er|re))|(?<=bottom)[ -](?:middle|cent(?:er|re)))?"
    rf"(?: (?:side|half|third|part|edge|corner|area|(?:fore|back)ground))?"
    rf"(?: (?:of|in) {_FRAME}| of cent(?:er|re))?",
    "side": rf"(?:on|at|to) (?:its|his|her|their) (?P<own>{_SIDEWAYS})(?:[ -]hand side| side)?",
    "hand": rf"'s (?P<owned>{_SIDEWAYS})(?:[ -]hand side| side)?",
    "setting": rf"(?:(?:at|by|during|in|from|on) (?:the |an? \S+ )?(?:last )?|last |this ){_TIME}"
    r"|yesterday|today"
    r"|in (?:the |mid )?(?:mid-?)?air|indoors|outdoors|(?:at|from) (?:home|work)"
    r"|(?:(?:straight |directly |right )?(?:at|into|for|towards?|to|facing|(?:facing )?away from|in front of)"
    r" (?:the )?(?:camera|viewer|lens)|off[ -]camera)(?! than)"
    rf"|(?:at|on|in|near) the (?:edge|corner|side) of {_FRAME}|on display"
    r"|(?:with )?(?:his|her|their) backs? (?:turned )?to the camera"
    r"|(?:(?:seen|shot|viewed|taken|photographed) )?"
    r"from (?:above|below|behind|afar|the (?:side|back|front|air))(?! (?:an?|the|of) )",
    "each_other": r"each other|one another|eachother|side[ -]by[ -]side",
    "not": r"not|never|nowhere"
    r"|n(?:either|or)(?= (?:on|in|at|to|near|next|under|above|below|behind|beside) )",
    "without": r"without|except(?: for)?|exclud(?:e|ing)|minus|neither|nor|none of"
    r"|no(?! \S+ signs? )|lack(?:ing|s)"
    r"|(?:other|rather) than|instead of|(?:apart|aside) from|(?:free|devoid|empty) of"
    r"|missing(?= (?:an?|its|the) )",
    "there": r"there",
    "is": r"is|are|was|were|am|be|being|'re|(?<=there )'s|(?<=that )'s|(?<=who )'s|(?<=it )'s|(?<=he )'s",
    "who": r"who|which|that|whose",
    "it": r"it|him|her|them|itself|himself|herself|themselves",
    "they": r"he|she|they|one of (?:them|whom|which)",
    "clause": r"while|whilst|whereas|but|where|when|because|as(?= (?:he|she|they) )",
    "and": r"as well as|along with|together with|plus",
    "or": r"and or|or",
}
CUE = re.compile("|".join(f"(?P<{kind}>{rule}) " for kind, rule in CUE_PATTERNS.items()))
"""Where two rules match at one word, the earlier wins."""
