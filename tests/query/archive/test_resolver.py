"""Queries are read with the people, places, dates, cameras and words that an index holds."""

from dataclasses import replace

import pytest
import standins

from deixis.indexer.metadata.fields import Metadata
from deixis.indexer.store.edit import FileResult
from deixis.indexer.store.layout import digest
from deixis.indexer.store.reader import Store
from deixis.indexer.store.writer import Writer
from deixis.models.backbone.checkpoints import Backbones
from deixis.query.archive.resolver import MAX_READINGS, Resolver
from deixis.query.parse import parse

PHOTOS = {
    "/photos/1.jpg": Metadata(people=("María Silva", "John Bell"), town="Lisbon", taken="2019-06-14"),
    "/photos/2.jpg": Metadata(people=("Rose", "June Carter"), country="Turkey", camera="Canon EOS R5"),
    "/photos/3.jpg": Metadata(town="Orange", other_places=("Front", "Reading"), camera="Apple iPhone 12"),
    "/photos/4.jpg": Metadata(keywords=("Rex", "wedding", "umbrela"), caption="A bicycle left of a dog"),
    "/photos/5.jpg": Metadata(town="Paris", country="United States"),
    "/dog/6.jpg": Metadata(),
    "/Hartley regatta/7.jpg": Metadata(),
}


def resolver_of(folder, photos):
    records = standins.records_for(map(str.encode, photos))
    with Writer.open(folder, Backbones(), "") as writer:
        writer.commit(
            FileResult(path, digest(path.encode()), record.tobytes(), metadata=metadata)
            for (path, metadata), record in zip(photos.items(), records, strict=True)
        )
    return Resolver([Store.open(folder)])


@pytest.fixture(scope="module")
def resolver(tmp_path_factory):
    return resolver_of(tmp_path_factory.mktemp("index"), PHOTOS)


def summary(query):
    """Each reading as its scene and its tags, with "?" before an optional one and "!" before a denied one."""

    def tag(tag):
        return f"{'!' * tag.negated}{'?' * (not tag.required)}{tag.kind}={'+'.join(tag.values)}"

    readings = (query, *query.alternatives)
    return " | ".join("; ".join(filter(None, [one.scene, *map(tag, one.tags)])) for one in readings)


MARIA = "person=María Silva"


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Maria left of a cake, Lisbon, 2019", f"a person left of a cake; {MARIA}; place=Lisbon; date=2019"),
        (
            "(maria, left of, cake) & lisbon & 2019",
            f"a person left of cake; {MARIA}; place=Lisbon; date=2019",
        ),
        ("(cat, in, Lisbon)", "cat; place=Lisbon"),
        ("Lisbon", "place=Lisbon"),
        ("show me photos taken in lisbon", "place=Lisbon"),
        ("Lisbon 2019", "place=Lisbon; date=2019"),
        ("a cat not in Lisbon", "a cat; !place=Lisbon"),
        ("a cat on a Lisbon tram", "a cat on a tram; place=Lisbon"),
        ("a cat in Lisbon or Paris", "a cat; place=Lisbon+Paris"),
        ("a cat in paris", "a cat; place=Paris"),
        ("a cat in the USA", "a cat; place=United States"),
        ("Canon EOS R5", "camera=Canon EOS R5"),
        ("a cat shot on an iPhone", "a cat; camera=Apple iPhone 12"),
        ("a cat in 2023", "a cat; date=2023"),
        ("cats in June 2019", "cats; date=2019-06"),
        ("a cat on 14 June 2019", "a cat; date=2019-06-14"),
        ("a cat, 2019-06-14", "a cat; date=2019-06-14"),
        ("a cat between 2019 and 2021", "a cat; date=2019/2021"),
        ("a cat before 2019", "a cat; date=../2018"),
        ("a cat in the 1990s", "a cat; date=1990/1999"),
        ("a cat in May", "a cat; date=--05"),
        ("a cat in June", "a cat; date=--06"),
        ("June holding a cat", "a person holding a cat; person=June Carter"),
        ("Maria Silva and John", f"{MARIA}; person=John Bell"),
        ("Maria or John", f"{MARIA}+John Bell"),
        ("Maria or a cat on a sofa", f"a person on a sofa; {MARIA} | a cat on a sofa"),
        ("a cat or Maria", f"{MARIA} | a cat"),
        ("Maria without John", f"{MARIA}; !person=John Bell"),
        ("a cake without Maria", f"a cake; !{MARIA}"),
        ("Maria's cat", f"a cat; {MARIA}"),
        ("little Maria", f"little person; {MARIA}"),
        ("vertical photos of Lisbon", "place=Lisbon"),
        ("maria cake", f"a person cake; {MARIA}"),
        ("Rose", "person=Rose | rose"),
        ("Turkey", "place=Turkey | turkey"),
        ("a cat in Turkey", "a cat; place=Turkey"),
        ("dogs", "dogs; ?words=dogs"),
        ("wedding", "wedding; ?keyword=wedding; ?words=wedding"),
        ("a cat at a wedding", "a cat; words=wedding | a cat at a wedding"),
        ("a cat, Hartley regatta", "a cat; words=hartley+regatta | a cat hartley regatta"),
        ("Rex on a sofa", "something on a sofa; words=rex | rex on a sofa"),
        ("a bicycle left of a dog", "a bicycle left of a dog; ?text=bicycle+left+of+dog"),
        ("an umbrela", "an umbrela; ?keyword=umbrela; ?words=umbrela"),
    ],
)
def test_readings(resolver, text, expected):
    query = resolver.resolve(parse(text))
    assert summary(query) == expected
    assert resolver.resolve(query) == query
    assert all(text[slice(*phrase.span)] == phrase.text for phrase in query.phrases)


@pytest.mark.parametrize(
    "text",
    [
        "a dog left of a bicycle",
        "a dog, left of a bicycle",
        "photos of a cat",
        "a dog on the left",
        "a rose in a vase",
        "a turkey on a table",
        "an orange car in front of us",
        "a woman reading",
        "apple",
        "a bell",
        "a 1967 car",
        "1920s car",
        "a bus with the number 2019",
        "a cat on 31 September 2019",
        "a womn",
    ],
)
def test_ordinary_words_are_left_alone(resolver, text):
    assert resolver.resolve(parse(text)) == parse(text)


def test_a_person_who_is_named_twice_is_one_phrase(resolver):
    query = resolver.resolve(parse("Maria left of a cake, John behind Maria"))
    assert [phrase.people for phrase in query.phrases] == [("María Silva",), (), ("John Bell",)]
    assert [(link.subject, link.object) for link in query.relations] == [(0, 1), (2, 0)]


def test_the_readings_of_a_query_are_limited(resolver):
    query = resolver.resolve(parse("Rose, Turkey, Orange, Reading, wedding"))
    assert 1 < len(query.alternatives) < MAX_READINGS


def test_a_graph_that_a_program_changed_is_not_read_again(resolver):
    changed = replace(parse("Maria left of a cake"), relations=())
    assert resolver.resolve(changed) == changed


def test_an_index_with_no_metadata_changes_no_query_until_it_has_some(tmp_path):
    resolver = resolver_of(tmp_path, {"/photos/IMG_2019.jpg": Metadata()})
    for text in ("Maria left of a cake, Lisbon, 2019", "a dog in 2023", "Turkey"):
        assert resolver.resolve(parse(text)) == parse(text)
    resolver_of(tmp_path, PHOTOS)
    assert summary(resolver.resolve(parse("a cat in 2023"))) == "a cat; date=2023"
