"""Briefs as people write them: with a purpose, wishes about the framing, slips, and in other languages."""

import json
import subprocess
import sys

import pytest
from readings import reading

from deixis.query.parse import parse


@pytest.mark.parametrize(
    ("text", "scene", "ignored"),
    [
        ("We need a dog for the cover", "a dog", ("We need", "for the cover")),
        ("for our spring campaign, I want a dog", "a dog", ("for our spring campaign", "I want")),
        ("a dog to illustrate a story on loyalty", "a dog", ("to illustrate a story on loyalty",)),
        (
            "a dog for an article about vets, ideally wet",
            "a dog wet",
            ("for an article about vets", "ideally"),
        ),
        ("a dog that conveys trust", "a dog that conveys trust", ()),
    ],
)
def test_a_purpose_is_not_searched(text, scene, ignored):
    assert (reading(text), parse(text).scene, parse(text).ignored) == ("dog", scene, ignored)


@pytest.mark.parametrize(
    ("text", "scene"),
    [
        ("something that says teamwork", "teamwork"),
        ("something for an article on burnout", "burnout"),
        ("working from home", "working from home"),
        ("silhouette at sunset, moody", "silhouette at sunset moody"),
        ("black and white", "black and white"),
        ("copy space", "copy space"),
    ],
)
def test_an_idea_is_matched_against_whole_photos(text, scene):
    assert (parse(text).phrases, parse(text).scene) == ((), scene)


@pytest.mark.parametrize(
    ("text", "empty", "shape", "close_up"),
    [
        ("a boat with space for text on the right", "right", None, False),
        ("a boat, room at the top left for a headline", "top left", None, False),
        ("a boat with space left for a logo", "anywhere", None, False),
        ("a boat with copy space on the left or right", "anywhere", None, False),
        ("a boat with lots of empty sky", "top", None, False),
        ("a boat, leave the left side clear for text", "left", None, False),
        ("a boat, no copy space", None, None, False),
        ("vertical photo of a boat with negative space below", "bottom", "vertical", False),
        ("a boat in portrait orientation", None, "vertical", False),
        ("landscape format, a boat", None, "horizontal", False),
        ("a boat, 16:9", None, "horizontal", False),
        ("square crop of a boat", None, "square", False),
        ("a panorama of a boat", None, "panorama", False),
        ("a boat, not vertical", None, None, False),
        ("a portrait of a boat", None, None, False),
        ("close up of a boat", None, None, True),
        ("a boat, extreme close-up, vertical", None, "vertical", True),
        ("a boat, no close-ups", None, None, False),
    ],
)
def test_framing_sets_its_fields_and_gets_no_box(text, empty, shape, close_up):
    query = parse(text)
    assert (reading(text), query.empty, query.shape, query.close_up) == ("boat", empty, shape, close_up)


@pytest.mark.parametrize(
    "text",
    ["an empty parking space", "a white space shuttle", "a town square", "a mountain landscape",
     "a shirt with vertical stripes", "a dog close up to a fence", "a kite in a clear blue sky",
     "a man reaching for the menu", "a cake for my daughter", "a woman looking at a camera"],
)  # fmt: skip
def test_things_that_sound_like_framing_or_purpose_stay_things(text):
    query = parse(text)
    assert (query.empty, query.shape, query.close_up, query.ignored) == (None, None, False, ())
    assert query.phrases[-1].span[1] == len(text)


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        ("womn with umbrela", "woman with umbrella"),
        ("skatebord trick", "skateboard trick"),
        ("man ridng a hrose", "man riding a horse"),
        ("teh dgo behnid a tabel", "the dog behind a table"),
        ("a mountian and an elefant", "a mountain and an elephant"),
    ],
)
def test_a_misspelt_word_is_searched_as_the_likely_one(typed, meant):
    pairs = zip(typed.split(), meant.split(), strict=True)
    assert parse(typed).corrections == tuple(pair for pair in pairs if pair[0] != pair[1])
    assert (reading(typed), parse(typed).scene) == (reading(meant), meant)


@pytest.mark.parametrize(
    "text",
    ["asdfgh", "zorbex", "perro", "a dhow near a serval", "a gato on the sofa", "pavers and smores",
     "pikachu", "a photo of Jonsa", "a sign that says opne", "gyoza"],
)  # fmt: skip
def test_rare_words_names_and_nonsense_are_not_corrected(text):
    assert parse(text).corrections == ()


@pytest.mark.parametrize(
    "text",
    ["un hombre montando a caballo", "Kinder spielen Fußball", "perro", "un chat", "Mann mit Hut",
     "rotes Auto", "cane sul divano", "menina com bola", "man met hond", "en hund i parken"],
)  # fmt: skip
def test_another_language_has_no_phrases(text):
    query = parse(text)
    assert (query.phrases, query.corrections, query.scene) == ((), (), text.lower())


def test_familiar_words_load_no_word_list():
    code = "import sys, deixis; deixis.parse('we need a dog left of a red bicycle'); print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert {"wordfreq", "spellchecker", "rapidfuzz"}.isdisjoint(loaded)


def test_the_command_says_what_it_changed(deixis):
    text = "a hrose for the cover, vertical, copy space on the left"
    assert deixis("parse", text).stdout.splitlines()[-3:] == [
        "Corrected: hrose to horse",
        'Ignored: "for the cover"',
        "Framing: vertical, empty space (left)",
    ]
    found = json.loads(deixis("parse", text, "--format", "json").stdout)
    assert [found[name] for name in ("corrections", "ignored", "empty", "shape", "close_up")] == [
        [["hrose", "horse"]], ["for the cover"], "left", "vertical", False,
    ]  # fmt: skip
