"""What the parser knows of particular nouns and adjectives. A word that is not listed still works."""

import re
from functools import cache

from deixis.models.backbone.projection import nouns
from deixis.query.graph import Extreme


def word_set(text: str) -> frozenset[str]:
    return frozenset(text.split())


@cache
def listed_nouns() -> frozenset[str]:
    """Returns the names of common things in photos, some of which have several words."""
    return frozenset(nouns())


ARTICLES = word_set("a an the")
POSSESSIVES = word_set("my your his her its our their")
MANY = word_set("some several many multiple various numerous few all both these those")
DETERMINERS = ARTICLES | POSSESSIVES | MANY | word_set("any another other this that each every either")

COLOURS = word_set("""
    red orange yellow green blue purple violet pink brown black white grey gray tan beige gold golden silver
    turquoise teal maroon navy khaki
""")

GROUPS = word_set("""
    group crowd bunch lot lots herd flock pack team line row set collection number variety plenty groups
    crowds pile stack dozens hundreds thousands trio loads tons pairs rows assortment array cluster swarm
    total millions tens scores handful
""")

# What stands before "of" and is no thing of its own: "the side of a ramp", "a game of frisbee".
ASPECTS = word_set(
    "back bottom edge end front game inside interior kind middle side silhouette sort top type"
)

# Adjectives that mean the same before a noun and after it: "a wooden table", "a table that is wooden".
ATTRIBUTES = COLOURS | word_set("""
    bald big blond blonde broken closed dirty elderly empty fluffy happy huge large little long metal old open
    plastic round rusty sad short small spotted striped tall tiny wet wooden young
""")

# Verbs for how a person or an animal looks, which join its name: "a woman smiling" is a "smiling woman".
EXPRESSIONS = word_set("crying frowning grinning laughing screaming shouting sleeping smiling yawning")

# Where people are, and what they carry is not: "flying a kite on a beach".
PLACES = word_set("""
    beach city court field forest garden hill kitchen lawn mountain ocean office park pitch playground
    restaurant road room sidewalk slope stadium station street woods yard
""")

# A person "on" one of these is using it.
DEVICES = word_set("cellphone computer laptop phone smartphone tablet telephone")

CLOTHING = word_set("""
    apron armor armour attire bandana bandanna beanie beret bikini blazer blouse boot cap cape cardigan cloak
    clothes clothing coat collar costume diaper dress garb gear glasses glove goggles gown harness hat
    headband headdress headphones headscarf heel helmet hood hoodie jacket jeans jersey jumpsuit kilt kimono
    leggings leotard mask necklace outfit overalls pajamas pants parka polo poncho pullover pyjamas raincoat
    robe sandal sari scarf shirt shoe shorts skirt slacks sneaker snowsuit sock suit sunglasses sweater
    sweatshirt swimsuit swimwear t-shirt tee tie top trousers trunks tshirt turban tutu tuxedo underwear
    uniform vest wetsuit
""")

BODY_PARTS = word_set("""
    arm back beard ear eye face finger foot fur hair hand head knee lap leg moustache mouth mustache neck nose
    paw ponytail shoulder tail tattoo tongue
""")

_PEOPLE = word_set("""
    adult athlete baby boy bride chef child clown couple crowd dad dancer driver family father female friend
    gentleman girl groom guy hiker infant kid lady male man mom mother mum officer passenger pedestrian person
    player rider runner singer skier soldier spectator student surfer swimmer teen teenager toddler tourist
    vendor woman worker grandma grandpa grandmother grandfather daughter son sister brother wife husband
    baker batter biker catcher climber colleague cook customer doctor farmer firefighter golfer jogger model
    nurse parent senior shopper skater teacher traveler traveller waiter waitress
""")

_NOT_PEOPLE = word_set("fist list mist ottoman twist waist wrist")

_ANIMALS = word_set("""
    animal bear bird bull camel cat chicken cow deer dog duck elephant giraffe goat horse kitten lion monkey
    pig pony puppy rabbit sheep tiger zebra
""")

EXTREMES: dict[str, Extreme] = {
    "largest": "largest", "biggest": "largest", "smallest": "smallest", "tiniest": "smallest",
    "tallest": "tallest", "shortest": "shortest", "widest": "widest", "narrowest": "narrowest",
    "thinnest": "narrowest", "leftmost": "leftmost", "rightmost": "rightmost", "highest": "highest",
    "topmost": "highest", "uppermost": "highest", "lowest": "lowest", "bottommost": "lowest",
    "bigger": "largest", "larger": "largest", "smaller": "smallest", "taller": "tallest",
    "shorter": "shortest", "nearer": "nearest",
    "closer": "nearest", "mostdistant": "farthest", "frontmost": "nearest",
    "nearest": "nearest", "closest": "nearest", "farthest": "farthest", "furthest": "farthest",
}  # fmt: skip

# One thing each, although the word is plural.
PAIRED = word_set("""
    binoculars bleachers briefs chopsticks clothes earphones fireworks fries glasses goggles eyeglasses
    handlebars headphones jeans leggings noodles overalls pajamas pants pliers pyjamas scissors shears shorts
    skis slacks stairs sunglasses tights tongs trousers trunks tweezers woods
""")

UNCHANGING = word_set("aircraft bison cattle deer fish moose salmon sheep shrimp trout")

_NOT_PLURAL = word_set("""
    asbestos atlas canvas chaos christmas cosmos gas gymnastics lens news paris series species texas thermos
    rhinoceros vegas athletics diabetes pancreas
""")

_IRREGULAR = {
    "people": "person", "children": "child", "feet": "foot", "teeth": "tooth", "geese": "goose",
    "mice": "mouse", "oxen": "ox", "cacti": "cactus", "dice": "die",
}  # fmt: skip

# The first ending that fits applies.
_ENDINGS = [
    (re.compile(ending + "$"), replacement)
    for ending, replacement in (
        (r"(?<!speci)(?<!abdo)(?<!\bra)(?<!\b[ao])men", "man"),
        (r"(kni|\bwi|\bli)ves", r"\1fe"),
        (r"(lea|loa|hoo|scar|[eao]l|thie)ves", r"\1f"),
        (
            r"\b((?:bow|neck)?ti|pi|cooki|browni|hoodi|movi|colli|beani|selfi|veggi|smoothi|goali|magpi)es",
            r"\1e",
        ),
        (r"ies", "y"),
        (r"(moustache|mustache|quiche|\baxe|shoe|canoe|\btoe|oboe)s", r"\1"),
        (r"(ch|sh|ss|x|zz|o|\bbus|minibus|cactus|octopus|walrus|circus|\blens|canvas)es", r"\1"),
        (r"\b(taxi|bikini|kiwi|safari|sari|menu|emu|tutu|deli|khaki)s", r"\1"),
        (r"(?<=.[^siu'])s", ""),
    )
]


def singular(noun: str) -> str:
    """Returns the singular of a noun. One that is normally plural, such as "skis", stays as it is."""
    if noun in PAIRED or noun in _NOT_PLURAL or noun in _IRREGULAR:
        return _IRREGULAR.get(noun, noun)
    for ending, replacement in _ENDINGS:
        if ending.search(noun):
            return ending.sub(replacement, noun)
    return noun


def is_person(noun: str) -> bool:
    """Returns whether a singular noun names a person."""
    return noun in _PEOPLE or (noun.endswith(("man", "ist", "boarder", "cian")) and noun not in _NOT_PEOPLE)


def is_animate(noun: str) -> bool:
    """Returns whether a singular noun names a person or an animal, which can hold, wear or ride."""
    return is_person(noun) or noun in _ANIMALS
