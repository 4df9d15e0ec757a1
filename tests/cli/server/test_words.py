"""Saving a taught word, which is the server's only write."""

import json
import os

import pytest

from deixis.cli.server import word_routes
from deixis.cli.server.access import Access
from deixis.query.teaching.teacher import taught_words


@pytest.fixture
def word(archive):
    cat, cup = archive.add("cat.png", 1, people=("Zuzanna",)), archive.add("cup.png", 2, shows="coffee")
    return {"name": "Zorp", "like": [{"photo": cat}], "unlike": [{"photo": cup}]}


def code(response):
    return response.json().get("code")


def test_a_word_is_saved_and_never_overwritten_unasked(archive, word):
    api, other = archive.api(), {"name": "zorp", "like": [{"photo": archive.add("b.png", 3, shows="rocket")}]}
    saved = api.post("words", json=word).raise_for_status().json()
    assert (saved["name"], saved["right"], saved["wrong"]) == ("zorp", 1, 1)
    found = api.get("search?q=a zorp&min_score=0").json()
    assert (found["reading"]["taught"], found["hits"][0]["id"]) == (["zorp"], word["like"][0]["photo"])
    assert api.get("suggestions?q=zo").json()[0]["kind"] == "word"
    assert code(api.post("words", json=other)) == "word_exists" and api.get("words").json() == [saved]
    for existing, counts in (("add", (2, 1)), ("replace", (1, 0))):
        saved = api.post("words", json=other | {"existing": existing}).json()
        assert (saved["right"], saved["wrong"]) == counts


def test_a_name_that_means_something_is_taken_only_with_consent(archive, word):
    api = archive.api()
    for name, meaning in (("Dog", "English"), ("biscuit tins", "English"), ("Zuzanna", "a person's name")):
        refusal = api.post("words", json=word | {"name": name}).json()
        assert refusal["code"] == "word_is_english" and meaning in refusal["detail"]
    for name in ("the", "../x", "", "x" * 100):
        assert api.post("words", json=word | {"name": name, "redefine": True}).json()["field"] == "name"
    assert "right example" in api.post("words", json=word | {"like": []}).json()["detail"]
    assert api.get("words").json() == []
    assert api.post("words", json=word | {"name": "dog", "redefine": True}).status_code == 200


def test_with_several_indexes_a_word_is_changed_where_it_is(archive, word):
    elsewhere = {"like": [{"photo": archive.add("b.png", 3, "first", "rocket")}], "existing": "add"}
    archive.api("index").post("words", json=word).raise_for_status()
    api = archive.api("first", "index")
    assert code(api.post("words", json=word)) == "word_exists"
    assert api.post("words", json=word | elsewhere).json()["right"] == 2
    api.post("words", json=word | {"name": "blick"}).raise_for_status()
    held = [[each.name for each in taught_words(archive.folder / index)] for index in ("first", "index")]
    assert held == [["blick"], ["zorp"]]


@pytest.mark.parametrize(
    ("headers", "refusal"),
    [
        ({"sec-fetch-site": "same-site"}, "forbidden"),
        ({"sec-fetch-site": "none"}, "forbidden"),
        ({"origin": "http://other.example"}, "forbidden"),
        ({"origin": "http://localhost:8000"}, "forbidden"),
        ({"origin": "null"}, "forbidden"),
        ({"cookie": "a=b"}, "forbidden"),
        ({"content-type": "text/plain"}, "not_json"),
        ({"content-type": "application/x-www-form-urlencoded"}, "not_json"),
    ],
)
def test_only_json_from_the_servers_own_page_is_saved(archive, word, headers, refusal):
    sent = {"content-type": "application/json"} | headers
    assert code(archive.api().post("words", content=json.dumps(word), headers=sent)) == refusal
    assert taught_words(archive.folder / "index") == []


def test_saves_are_limited_in_size_number_and_rate(archive, word, monkeypatch):
    monkeypatch.setattr(word_routes, "MAX_WORDS", 0)
    api = archive.api()
    assert "limit is 200" in api.post("words", json=word | {"like": word["like"] * 201}).json()["detail"]
    *allowed, last = (api.post("words", json=word) for _ in range(word_routes.SAVES_A_MINUTE + 1))
    assert all("no more than 0 words" in response.text for response in allowed)
    assert code(last) == "too_fast" and 0 < int(last.headers["retry-after"]) <= 60


def test_a_read_only_server_or_index_says_so(archive, word, monkeypatch):
    def reason(api):
        refusal = api.post("words", json=word).json()
        assert (refusal["code"], refusal["detail"]) == ("read_only", api.get("status").json()["read_only"])
        return refusal["detail"]

    assert "--writable" in reason(archive.api(writable=False))
    api, index = archive.api(), archive.folder / "index"
    assert api.get("status").json()["read_only"] is None
    index.chmod(0o500)
    if os.geteuid() == 0:  # whom no mode stops
        monkeypatch.setattr(os, "access", lambda path, mode: bool(path.stat().st_mode >> 6 & mode))
    assert f"{index} is read-only" in reason(api) and taught_words(index) == []


@pytest.mark.parametrize(
    ("settings", "writable"),
    [
        ({}, True),
        ({"writable": False}, False),
        ({"host": "0.0.0.0"}, False),
        ({"host": ""}, False),
        ({"names": ["photos.example"]}, False),
        ({"token": "sixteen-letters-or-more"}, False),
        ({"host": "0.0.0.0", "writable": True}, True),
    ],
)
def test_only_a_private_server_is_writable_by_default(settings, writable):
    assert Access.for_address(**{"host": "127.0.0.1"} | settings).writable == writable
