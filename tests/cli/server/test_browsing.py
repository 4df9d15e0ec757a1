"""Pages of the listing, facets, folders and suggestions, over one index and over several."""

import json
import os

import pytest


def pages(api, **request):
    after = {}
    while True:
        page = api.get("search", params=request | after).raise_for_status().json()
        yield page
        if page["next"] is None:
            return
        after = {"after": page["next"]}


def ids(pages):
    return [hit["id"] for page in pages for hit in page["hits"]]


@pytest.mark.parametrize("sort", ["newest", "oldest"])
def test_pages_hold_each_photo_of_two_indexes_once_and_in_order(archive, sort):
    days = [None, "2020-01-01", "2020-01-01", "2019-05-05", None, "2022-02-02", "2020-01-01"]
    added = [archive.add(f"{n}.png", n, "ab"[n % 2], taken=day) for n, day in enumerate(days)]
    archive.add("copy.png", 3, "a", taken="2021-01-01")  # the other index has it too, under another date
    api = archive.api("a", "b")
    whole = ids(pages(api, sort=sort, all=False, k=100))
    assert sorted(whole) == sorted(added)
    assert whole == [
        hit["id"] for hit in api.get("search", params={"sort": sort, "all": True}).json()["hits"]
    ]
    for k in (1, 3, 7):
        found = list(pages(api, sort=sort, k=k))
        assert ids(found) == whole and all(page["hits"] for page in found)
    assert ids(pages(api, k=1, since=2022)) == [added[5]]


def test_a_listing_goes_on_where_it_was_while_photos_are_added(archive):
    added = [archive.add(f"{n}.png", n, taken=f"201{n}-01-01") for n in range(4)]
    listing = pages(archive.api(), k=2)
    first = next(listing)
    archive.add("newer.png", 8, taken="2030-01-01")
    older = archive.add("older.png", 9, taken="2001-01-01")
    assert first["total"] == 4 and ids([first, *listing]) == [*added[::-1], older]


def test_a_stacked_photo_is_not_listed_again_on_a_later_page(archive):
    added = [
        archive.add(f"{n}.png", n, shows=shows) for n, shows in enumerate(["cat", "coffee", "rocket"] * 2)
    ]
    hits = [hit for page in pages(archive.api(), k=1, stack=True) for hit in page["hits"]]
    assert [{hit["id"], *hit["duplicate_ids"]} for hit in hits] == [{*added[n::3]} for n in (2, 1, 0)]


def test_a_cursor_that_is_cut_off_is_refused(archive):
    for n in range(20):
        archive.add(f"{n}.png", n)
    api = archive.api()
    cursor = api.get("search?k=1").json()["next"]
    assert "cut off" in api.get("search", params={"after": cursor[:-2]}).json()["detail"]
    assert api.get("search", params={"after": cursor, "q": "a cat"}).json()["field"] == "after"


def test_facets_are_counted_under_the_filters(archive):
    archive.add("1.png", 1, "a", taken="2020-01-01", people=("María",), keywords=("Pets|Cats",), town="Porto")
    archive.add("2.png", 2, "b", taken="2021-01-01", people=("maria", "Tom"), keywords=("Pets",))
    archive.add("3.png", 3, "b", taken="2021-01-01", people=("Tom",), town="Oslo")
    api = archive.api("a", "b")
    found = api.get("overview?person=maria").json()
    assert (found["years"], found["people"]) == ({"2020": 1, "2021": 1}, {"María": 2, "Tom": 1})
    assert (found["keywords"], found["places"]) == ({"Pets": 2, "Cats": 1}, {"Porto": 1})
    assert api.get("overview?since=2021&limit=1").json()["people"] == {"Tom": 2}
    archive.add("4.png", 4, "a", people=("María",), town="Oslo")
    assert api.get("overview?person=maria").json()["places"] == {"Oslo": 1, "Porto": 1}
    assert api.get("overview?person=nobody").json()["years"] == {}


def test_folders_are_a_tree_with_counts(archive):
    odd = os.fsdecode(b"caf\xe9")
    for seed, name in [
        (0, "top"),
        (1, "trip/a"),
        (1, "trip/day 1/a"),
        (2, "trip/day 1/b"),
        (3, f"{odd}/in/a"),
    ]:
        archive.add(f"{name}.png", seed, "a", rating=seed)
    archive.add("trips/a.png", 4, "b")
    archive.add("trip/b.png", 5, "b")
    api, top = archive.api("a", "b"), str(archive.folder / "photos")

    def level(**request):
        found = api.post("folders", content=json.dumps(request), headers={"content-type": "application/json"})
        return [(each["name"], each["photos"], each["has_folders"]) for each in found.json()["folders"]]

    assert level() == [("photos", 6, True)]
    assert level(parent=top) == [(odd, 1, True), ("trip", 3, True), ("trips", 1, False)]
    assert level(parent=f"{top}/{odd}") == [("in", 1, False)]
    assert level(parent=top, rating="3") == [(odd, 1, True)]
    assert level(parent=f"{top}/nowhere") == []
    largest = api.get("folders", params={"parent": top, "limit": 1}).json()
    assert ([each["path"] for each in largest["folders"]], largest["more"]) == ([f"{top}/trip"], 2)


def test_suggestions_come_from_what_the_index_holds(archive):
    archive.add("1.png", 1, shows="upright", people=("María Silva",), keywords=("Peru",), town="New York")
    api = archive.api()

    def offered(typed):
        return {each["query"]: each["kind"] for each in api.get("suggestions", params={"q": typed}).json()}

    assert offered("").items() >= {"person": "thing", "María Silva": "person", "New York": "place"}.items()
    assert offered("a Pe") == {"a person": "thing", "a Peru": "keyword"}
    assert offered("a dog and sil") == offered("a dog and maria s") == {"a dog and María Silva": "person"}
    assert offered("do") == offered("a cat ") == {}
    archive.add("2.png", 2, people=("Dora",))
    assert offered("do") == {"Dora": "person"}
