import json
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from readings import reading

from deixis.errors import UsageError
from deixis.models.pooling.relations import OPPOSITES, PREPOSITIONS, SPATIAL, canonical
from deixis.query.graph import Count
from deixis.query.language.limits import MAX_PHRASES, MAX_QUERY_LENGTH
from deixis.query.parse import parse, parse_caption, read_phrase

LINES = Path(__file__).with_name("english.txt").read_text(encoding="utf-8").splitlines()
ENGLISH = [tuple(side.strip() for side in line.split("=>")) for line in LINES if "=>" in line]
NOUNS = [
    "dog",
    "orange",
    "watch",
    "skis",
    "hot dog",
    "stop sign",
    "sink",
    "remote",
    "red bus",
    "bear",
    "theremin",
]
WORDINGS = sorted(wording for wording, name in PREPOSITIONS.items() if name in SPATIAL)
VOCABULARY = sorted({word for text, _ in ENGLISH for word in text.split()} | set("(),&!|-"))
seeded = settings(max_examples=400, derandomize=True, deadline=None, database=None)


@pytest.mark.parametrize(("text", "expected"), ENGLISH)
def test_english(text, expected):
    assert reading(text) == expected


@pytest.mark.parametrize(
    "restyle",
    [str.upper, str.title, "“{}”".format, "  {}!!! ".format, "{}?".format, "{}...".format]
    + [lambda text, old=old, new=new: text.replace(old, new) for old, new in ("'’", " \xa0", ",;")],
)
def test_case_punctuation_and_quotes_change_nothing(restyle):
    for text, expected in ENGLISH:
        assert reading(restyle(text)) == expected, restyle(text)
        assert parse(restyle(text)).scene == parse(text).scene


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("(dog, left of, bicycle) & tree & !car", "dog; bicycle; tree; !car / 0 left of 1"),
        ("(cup, on, table) & (table, near, window)", "cup; table; window / 0 on 1 / 1 near 2"),
        ("(dog, left of, dog)", "dog; dog / 0 left of 1"),
        ("(Dog,LEFT_OF,Cat)", "dog; cat / 0 left of 1"),
        ("(dog, front, cat) && two birds", "dog; cat; bird#2- / 0 in front of 1"),
        ("(man, wears, red hat) & (man, not on, horse)", "man; red hat; horse / 0 wearing 1 / 0 not on 2"),
        ("(cat, between, dog, sofa)", "cat; dog; sofa / 0 between 1 2"),
        ("(dog | cat, on, sofa)", "dog|cat; sofa / 0 on 1"),
        ("table & !(cup, on, table)", "table; !cup / 1 on 0"),
        ("dog & sofa & !(dog, on, sofa)", "dog; sofa / 0 not on 1"),
        ("dog on the left & !car", "dog@left; !car"),
        ("（dog，on，sofa）＆！cat", "dog; sofa; !cat / 0 on 1"),
        ("a dog (wet) on a sofa!", "dog; sofa / 0 on 1"),
    ],
)
def test_structured(text, expected):
    assert reading(text) == expected


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (" \n", "is empty"),
        ("???", "has no words"),
        ("(dog, left of, bicycle", "never closed"),
        ("dog, left of, cat)", 'has no "\\("'),
        ("(dog, left of)", "has 2 parts"),
        ("(dog, , cat)", "has no relation"),
        ("(dog, lefft of, cat)", "did you mean 'left of'"),
        ("(cat, between, dog)", "needs two things"),
        ("(a, on, b) (c, on, d)", 'needs an "&"'),
        ("dog &", "on each side"),
        ("dog & !", "nothing after it"),
        ("a" * (MAX_QUERY_LENGTH + 1), "the limit is 1,000"),
        (", ".join(["a dog"] * (MAX_PHRASES + 1)), "the limit is 24"),
    ],
)
def test_a_bad_query_is_refused_with_its_cause(text, cause):
    with pytest.raises(UsageError, match=cause):
        parse(text)


@pytest.mark.parametrize(
    "text",
    ["un chien sur un canapé", "ein hund links von einem fahrrad", "perro en la playa", "собака на диване",
     "自転車の左にいる犬", "🐶", "something funny", "at night", "2019"],
)  # fmt: skip
def test_what_cannot_be_parsed_is_searched_whole(text):
    query = parse(text)
    assert (query.phrases, query.scene) == ((), text)


@pytest.mark.parametrize(
    ("text", "scene"),
    [
        ("Show me photos of a dog on a beach, please", "a dog on a beach"),
        ("a street at night with no cars", "a street at night"),
        ("a man not wearing a hat", "a man"),
        ("a man without a hat riding a horse", "a man riding a horse"),
        ("a street with no cars at night", "a street at night"),
        ("kids playing, nobody looking at the camera, moody", "kids playing moody"),
        ("black and white photo of a bridge", "black and white photo of a bridge"),
        ("(dog, left of, bicycle) & tree & !car", "dog left of bicycle and tree"),
    ],
)
def test_the_scene_has_no_filler_and_no_absences(text, scene):
    assert parse(text).scene == scene


def test_a_phrase_keeps_its_place_in_the_text():
    text = "Find “Two RED cars” near a café"
    assert [text[slice(*phrase.span)] for phrase in parse(text).phrases] == ["Two RED cars", "a café"]
    assert (read_phrase("two red cars").names, read_phrase("two red cars").count) == (
        ("red car",),
        Count(2, None),
    )


@seeded
@given(st.sampled_from(NOUNS), st.sampled_from(WORDINGS), st.sampled_from(NOUNS))
def test_english_and_the_structured_form_agree(subject, wording, target):
    expected = f"{subject}; {target} / 0 {PREPOSITIONS[wording]} 1"
    assert reading(f"({subject}, {wording}, {target})") == expected
    assert reading(f"a {subject} {wording} the {target}") == expected


@seeded
@given(st.one_of(st.text(max_size=60), st.lists(st.sampled_from(VOCABULARY), max_size=14).map(" ".join)))
def test_any_text_is_refused_or_gives_a_sound_graph(text):
    try:
        query = parse(text)
    except UsageError:
        return
    assert query.phrases or query.scene
    assert all(phrase.names and all(phrase.names) for phrase in query.phrases)
    for relation in query.relations:
        ends = [relation.subject, relation.object] + [relation.second_object] * (
            relation.relation == "between"
        )
        assert len(set(ends)) == len(ends)
        assert set(ends) <= set(range(len(query.phrases)))
        assert (relation.relation == "between") == (relation.second_object is not None)


@pytest.mark.parametrize(
    ("words", "name"),
    [("sit on", "on"), ("wear", "wearing"), ("rode", "riding"), ("carries", "carrying"), ("beneath", "under"),
     ("on the left of", "left of"), ("park next", "next to"), ("hit", "hitting"), ("look", "looking at")],
)  # fmt: skip
def test_canonical_names(words, name):
    assert canonical(words) == name == canonical(name)


def test_opposites_are_mutual():
    assert all(OPPOSITES[opposite] == name == canonical(name) for name, opposite in OPPOSITES.items())


def test_the_command(deixis):
    found = json.loads(deixis("parse", "a dog to the left of a bicycle, no cars", "--format", "json").stdout)
    assert [(p["text"], p["negated"]) for p in found["phrases"]] == [
        ("a dog", False),
        ("a bicycle", False),
        ("cars", True),
    ]
    assert [(r["subject"], r["relation"], r["object"]) for r in found["relations"]] == [(0, "left of", 1)]
    table = " ".join(deixis("parse", "exactly two [red] cars on the left, no bus").stdout.split())
    assert "exactly two [red] cars red car exactly 2, left" in table
    assert "bus bus absent" in table
    assert deixis("parse", "(dog, on", status=2).stderr.startswith("deixis: malformed query")


@pytest.mark.parametrize(
    "text",
    ["at least 1000 people", "1,000 people", "1 000 people", "a thousand people", "2000 people", "500 cars",
     "two hundred and fifty people", "more than 88 people", "100+ birds", "between 10 and 200 cars",
     "fewer than 1.5k people", "(exactly 90 sheep, on, hill)"],
)  # fmt: skip
def test_a_count_past_the_limit_is_refused_but_not_in_a_caption(text):
    with pytest.raises(UsageError, match="the limit is 88"):
        parse(text)
    counted = parse_caption(text).phrases[0]
    assert (counted.count, counted.plural) == (None, True)
    assert " " not in counted.names[0]


@pytest.mark.parametrize(
    "wordings",
    [
        ("smiling woman", "woman smiling", "a woman who is smiling", "the woman smiles"),
        ("a running dog", "a dog running", "a dog that runs"),
        ("a red shirt", "a shirt that is red", "the shirt is red"),
        ("a wooden table", "a table which is wooden"),
        ("a man in a hat", "a man with a hat", "a man wearing a hat", "a man who wears a hat"),
        ("a man without a hat", "a man with no hat", "a man not wearing a hat"),
    ],
)
def test_wordings_that_mean_the_same_give_one_graph(wordings):
    assert len({reading(text) for text in wordings}) == 1
