"""Tells things, which a box can hold, from moods, styles, times and ideas, which only a whole photo shows."""

import re
from collections.abc import Sequence

from deixis.query.language.english.counts import is_year, read_quantity
from deixis.query.language.english.lexicon import DETERMINERS, listed_nouns, singular, word_set

# These describe the photograph, so they are no part of a thing's name: "a moody street".
STYLES = word_set("""
    abstract aerial aesthetic artistic artsy atmospheric authentic backlit blurred blurry candid cinematic
    conceptual desaturated documentary dramatic dreamy editorial evocative grainy grayscale greyscale gritty
    high-contrast high-key high-res hi-res iconic inspirational inspiring low-key minimal minimalist
    minimalistic monochrome moody nostalgic overexposed photogenic posed sepia silhouetted staged stunning
    underexposed unposed uplifting black-and-white
""")

# Adjectives, which name nothing when they stand alone: "a street at night, lonely".
_MOODS = word_set("""
    airy alive alone angry bleak bold bright busy calm casual cheesy clean cloudy cold cool corporate cosy
    cozy crisp cute dark diverse dynamic eerie elegant emotional energetic epic excited festive foggy fresh
    friendly funny gentle gloomy happy hazy horizontal intense intimate lively lonely melancholic melancholy
    misty modern muted natural neutral nice optimistic overcast positive quiet rainy real relaxed retro
    romantic rural rustic sad scary serene sharp simple snowy soft sombre somber spooky stormy summery sunny
    tense tight tired tranquil upbeat urban vertical vibrant vintage vivid warm wide wintry
""")

# Places in the frame, and words that are vague alone but name a thing in a compound: "a tank top".
_VAGUE = word_set("""
    background center centre corner everything foreground frame front left middle midst more nothing right
    row side sides top way home work business health energy power nature art care change
    fall spring contrast exposure lighting motion peace space speed balance service support
    crop palette subject we
""")

_IDEAS = word_set("""
    achievement action adventure ambition anger anxiety beauty bliss boredom burnout celebration challenge
    chaos collaboration comfort commitment communication competition concentration concept confidence
    connection cooperation courage culture danger defeat depression despair determination education effort
    emotion empathy excitement failure faith fear finance freedom frustration fun future gratitude grief
    growth harmony hope idea independence innocence innovation inspiration isolation joy leisure life
    lifestyle love luxury nostalgia passion patience poverty pride progress recovery relaxation resilience
    respect retirement risk romance safety silence solitude strength stress struggle success surprise teamwork
    technology tension tradition travel triumph trust victory wealth wellbeing well-being wisdom
""")
_TIMES = word_set("""
    afternoon autumn dawn day daylight daytime dusk evening holiday hour midday midnight moment morning night
    nighttime noon season springtime summer summertime sunrise sunset time today twilight vacation weekend
    winter wintertime year
""")
_LOOKS = word_set("""
    ambience angle atmosphere backlight blur bokeh color colour composition direction distance feel
    feeling focus fog format haze mist mood moonlight orientation perspective position rain resolution
    sight silhouette style sunlight sunshine tone trip vibe weather
""")

# The thing before one of these is still there to be found: "a skateboard trick", "a street scene".
EVENTS = word_set("backhand forehand photography portraiture scene shot stunt trick view")

_INTANGIBLE_HEADS = _IDEAS | _TIMES | _LOOKS
INTANGIBLE_WORDS = _INTANGIBLE_HEADS | STYLES | EVENTS | _MOODS | _VAGUE
_ABSTRACT_ENDING = re.compile(
    r"(?!.*(?:harness|witness|lioness|city|university|facility|celebrity|prism|organism|neighbou?rhood)$)"
    r"(?:.{3,}(?:ness|ity|ism|hood)|.*(?:er|end|ion|man|or)ship|.{3,}(?:ful|less|ous))"
)
_SET_PHRASES = re.compile(
    r"(?:.* )?(?:natural|soft|warm|golden|morning|evening|low|harsh|available|dappled|dramatic|moody|window"
    r"|studio|ambient|afternoon|winter) light(?:ing)?|.* exposure|.* contrast|.*depth of field|eye contact"
    r"|(?:.* )?(?:sense|feeling|concept|idea|mood|spirit|moment) of .*|(?:mental|public) health"
    r"|climate change|(?:remote|hard) work"
    r"|(?:.* )?(?:plain|white|black|dark|blurred|blurry|clean|neutral|simple) background"
    r"|(?:.* )?(?:black and white|b and w|colou?r|sepia|vintage) (?:photo|photograph|picture|image)"
    r"|b and w|.* colou?r palette|(?:hero|cover|header|banner|stock|lead) (?:image|photo|picture|shot)"
)


def is_intangible(words: Sequence[str]) -> bool:
    """Returns whether a noun phrase names nothing that the detector could put a box around."""
    said = [word for word in words if word not in DETERMINERS and word != ","]
    if not said:
        return words[0] in ("a", "an", "the")
    head = singular(said[said.index("of", 1) - 1] if "of" in said[1:] else said[-1])
    if len(said) > 1 and " ".join([*said[:-1], head]) in listed_nouns():
        return False
    if _SET_PHRASES.fullmatch(" ".join(said)) or _is_number(said):
        return True
    if "of" in said[1:]:  # "a silhouette of a man" holds a man
        rest = said[said.index("of", 1) + 1 :]
        return head in _IDEAS or (head in _INTANGIBLE_HEADS and (not rest or is_intangible(rest)))
    if head in EVENTS:
        return len(said) == 1 or said[-2] not in listed_nouns()
    if head in _INTANGIBLE_HEADS or head in STYLES or _ABSTRACT_ENDING.fullmatch(head):
        return True
    return all(word in _MOODS or word in _VAGUE or word in ("and", "very", "too") for word in said)


def _is_number(said: Sequence[str]) -> bool:
    """Returns whether the words are a number or a year with nothing counted: "23", "number 23", "1920s"."""
    *before, last = said
    numeral = last.isdigit() or is_year(last) or (last != "one" and read_quantity([last, "things"]))
    return bool(numeral) and before in ([], ["number"], ["early"], ["late"], ["year"])
