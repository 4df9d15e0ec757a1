"""What the parser knows of particular nouns and adjectives. A word that is not listed still works."""

import re

from deixis.query.graph import Extreme


def word_set(text: str) -> frozenset[str]:
    return frozenset(text.split())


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
    total
""")

# What stands before "of" and is no thing of its own: "the side of a ramp", "a game of frisbee".
ASPECTS = word_set("back bottom edge end front game inside interior kind middle side sort top type")

# Nouns that no box can hold.
ABSTRACT = word_set("""
    angle background center centre corner direction distance everything foreground frame front fun left middle
    midst more nothing position right row side sides sight time top trip view way
""")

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

_BEINGS = word_set("""
    adult athlete baby boy bride chef child clown couple crowd dad dancer driver family father female friend
    gentleman girl groom guy hiker infant kid lady male man mom mother mum officer passenger pedestrian person
    player rider runner singer skier soldier spectator student surfer swimmer teen teenager toddler tourist
    vendor woman worker animal bear bird bull camel cat chicken cow deer dog duck elephant giraffe goat horse
    grandma grandpa grandmother grandfather daughter son sister brother wife husband
    kitten lion monkey pig pony puppy rabbit sheep tiger zebra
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
    """The noun's singular. One that is normally plural, such as "skis", stays as it is."""
    if noun in PAIRED or noun in _NOT_PLURAL or noun in _IRREGULAR:
        return _IRREGULAR.get(noun, noun)
    for ending, replacement in _ENDINGS:
        if ending.search(noun):
            return ending.sub(replacement, noun)
    return noun


def is_being(noun: str) -> bool:
    """Whether a singular noun names a person or an animal: something that can hold, wear or ride."""
    return noun in _BEINGS or noun.endswith(("man", "ist", "boarder", "cian"))
