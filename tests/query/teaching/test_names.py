"""A taught name is read as a plain noun, whatever the parser would have made of it."""

import pytest

from deixis.errors import UsageError
from deixis.query.graph import LearnedWord
from deixis.query.language.sketch import sketch
from deixis.query.parse import parse
from deixis.query.teaching.names import plain_name, read_with

NAMES = [
    "zorbex",
    "bicycel",
    "running",
    "sunset",
    "perro",
    "atlas",
    "mark 2 widget",
    "ゾルベ",
    "r2-d2",
    "dog",
]
WORDS = {name: LearnedWord(name, "cup", (), ()) for name in NAMES}


def read(query):
    return read_with(WORDS, parse(query) if isinstance(query, str) else query, parse)


def graph(query):
    return [(p.negated, p.plural, p.count, p.position) for p in query.phrases], query.relations


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize(
    "form",
    [
        "{}",
        "a {} left of a chair",
        "({}, left of, chair) & !car",
        "a chair and no {}",
        "a man holding the {}",
    ],
)
def test_a_name_reads_like_any_noun(name, form):
    text = form.format(name.title())
    query = read(text)
    assert graph(query) == graph(parse(form.format("lamp")))
    [phrase] = [phrase for phrase in query.phrases if phrase.learned]
    assert (phrase.names, phrase.learned) == ((name,), (WORDS[name],))
    assert text[slice(*phrase.span)] == phrase.text and phrase.text.endswith(name.title())
    assert (query.text, query.corrections) == (text, ())
    assert read(query) == query


@pytest.mark.parametrize("plural", ["zorbexes", "zorbexs", "atlases", "mark 2 widgets", "bicycels"])
def test_plurals_and_counts(plural):
    query = read(f"exactly three {plural} near a chiar")
    assert graph(query) == graph(parse("exactly three lamps near a chair"))
    assert query.phrases[0].names[0] in NAMES and query.phrases[1].text == "a chiar"
    assert query.corrections == (("chiar", "chair"),)


def test_attributes_alternatives_and_sketches():
    [phrase] = read("a red zorbex or an atlas").phrases
    assert phrase.names == ("red zorbex", "atlas") and len(phrase.learned) == 2
    [drawn] = read(sketch([("atlas", (0, 0, 0.5, 1))])).phrases
    assert (drawn.names, drawn.box, drawn.learned) == (("atlas",), (0, 0, 0.5, 1), (WORDS["atlas"],))


@pytest.mark.parametrize("text", ["a hot dog on a plate", "two hot dogs", "a cat left of a bicylce", "dogma"])
def test_other_queries_are_unchanged(text):
    assert read(text) == parse(text)


@pytest.mark.parametrize("name", ["", "42", "two", "the", "left of", "no cat", "a,b", "a & b", "x" * 61])
def test_a_name_that_no_query_could_hold_is_refused(name):
    with pytest.raises(UsageError, match="name"):
        plain_name(name)
