"""The JSON API, over HTTP, from a real `deixis serve`."""

import json
import shutil
import socket
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict
from http.client import HTTPResponse
from io import BytesIO
from pathlib import Path
from urllib.parse import unquote_to_bytes

import httpx
import numpy as np
import pytest
import skimage.data
from gallery import FLAG, HELMET, astronaut, fractions, overlap
from photofiles import save
from PIL import Image
from pydantic import TypeAdapter

from deixis.cli.output.pictures import OfflineError, read_indexed
from deixis.cli.server.schema import Results
from deixis.query.engine import Engine

QUERY = "a helmet right of a flag"
NOBODY = "0" * 64


@pytest.fixture(scope="module")
def api(site):
    with httpx.Client(base_url=f"{site}api", timeout=120, trust_env=False) as client:
        yield client


def found(api, **request):
    response = api.post("search", json={"min_score": 0, "k": 2} | request).raise_for_status()
    return response.json()["hits"]


def test_a_search_gives_what_the_engine_gives_and_fits_the_schema(api, gallery):
    answer = api.get("search", params={"q": QUERY, "min_score": 0}).json()
    expected = json.loads(json.dumps([asdict(hit) for hit in Engine(gallery.index).search(QUERY, 10, 0)]))
    assert answer["hits"] == expected == found(api, query=QUERY, k=10)
    assert {Path(hit["path"]) for hit in answer["hits"]} == set(gallery.ids)
    assert answer["reading"] == api.get("parse", params={"q": QUERY}).json()
    assert json.loads(json.dumps(asdict(TypeAdapter(Results).validate_python(answer)))) == answer


def test_all_hits_are_streamed_in_the_same_shape(api, gallery):
    plain = api.get("search", params={"q": QUERY, "min_score": 0}).json()
    response = api.get("search", params={"q": QUERY, "min_score": 0, "k": 1, "all": True})
    assert response.headers["transfer-encoding"] == "chunked"
    assert response.json() == plain
    assert len(found(api, all=True)) == len(gallery.ids)
    nothing = api.get("search", params={"all": True, "folder": "/nowhere"}).json()
    assert nothing["notice"] and not nothing["hits"]
    assert api.get("search", params={"q": "(cat, left of", "all": True}).status_code == 400


def test_no_repeated_value_is_dropped(api):
    for path in (
        "search?q=a+dog&q=a+cat",
        "search?q=a+dog&k=1&k=2",
        "photos?folder=a&folder=b",
        "parse?q=a&q=b",
    ):
        response = api.get(path)
        assert response.status_code == 400 and "given 2 times" in response.text
    twice = api.post(
        "search", content='{"query": "a", "query": "b"}', headers={"content-type": "application/json"}
    )
    assert twice.status_code == 400 and "given 2 times" in twice.text
    assert api.post("search?k=1", json={"query": "a dog"}).status_code == 400


def test_a_header_does_not_change_whose_connection_it_is(api):
    assert api.get("status", headers={"x-forwarded-for": "127.0.0.1:1"}).status_code == 200


def test_the_schema_and_the_manual_have_the_same_routes(api, site):
    schema = api.get(f"{site}openapi.json").json()
    manual = (Path(__file__).parents[3] / "docs/http.md").read_text()
    routes = {f"`{verb.upper()} {path}`" for path, verbs in schema["paths"].items() for verb in verbs}
    assert routes == {
        row.split(" | ")[0][2:] for row in manual.splitlines() if row.startswith(("| `GET", "| `POST"))
    }


def test_filters_come_before_the_cut(api, gallery):
    for filters in ({"since": "2023-08-09"}, {"since": "2022"}, {"folder": str(gallery.turned.parent)}):
        assert [hit["path"] for hit in found(api, query="a cat", **filters)] == [str(gallery.turned)]
    assert [photo["path"] for photo in api.get("photos?until=2021-12-31").json()] == [str(gallery.upright)]


def test_sketches_and_examples_are_queries(api, gallery):
    pair, photo = {str(gallery.upright), str(gallery.turned)}, gallery.ids[gallery.upright]
    questions = {
        "sketch": [{"label": "flag", "box": FLAG}, {"label": "helmet", "box": HELMET}],
        "like": {"photo": photo},
        "arrangement": {"photo": photo, "boxes": [[0, 0, 120, 500], [324, 332, 594, 500]]},
    }
    for way, question in questions.items():
        hits = found(api, **{way: question})
        assert {hit["path"] for hit in hits} == pair
    flag, helmet = (fractions(match["box"], hits[1]) for match in hits[1]["matches"])
    assert min(overlap(flag, FLAG), overlap(helmet, HELMET)) > 0.6


def test_several_examples_and_words_make_one_query(api, gallery):
    cat, person = ({"photo": gallery.ids[photo]} for photo in (gallery.cat, gallery.upright))
    assert found(api, like=[cat], unlike=[person])[0]["path"] == str(gallery.cat)
    assert found(api, query="a cat", like=[cat, person])[0]["path"] == str(gallery.cat)
    assert api.post("search", json={"unlike": [cat]}).status_code == 400


def test_an_upload_can_be_searched_by_until_it_expires(api, gallery):
    example = api.post("examples", content=save(skimage.data.chelsea()[10:, ::-1])).json()
    assert (example["width"], example["height"]) == (451, 290)
    assert found(api, like={"photo": example["id"]})[0]["path"] == str(gallery.cat)
    assert api.get(f"photos/{example['id']}/picture").status_code == 404
    for shade in range(16):
        api.post("examples", content=save(np.full((8, 8), shade, np.uint8), "PNG")).raise_for_status()
    for gone in (
        api.post("search", json={"like": {"photo": example["id"]}}),
        api.get(f"examples/{example['id']}/picture"),
    ):
        assert (gone.status_code, gone.json()["code"]) == (404, "upload_expired")
    assert api.get("status").json()["photos"] == len(gallery.ids)


def test_a_picture_is_upright_and_bare(api, gallery):
    picture = Image.open(BytesIO(api.get(f"photos/{gallery.ids[gallery.turned]}/picture").content))
    assert np.abs(np.asarray(picture, int) - astronaut()).mean() < 5
    assert not picture.getexif()


def test_a_file_keeps_its_bytes_and_its_name(api, gallery):
    response = api.get(f"photos/{gallery.ids[gallery.cat]}/file")
    assert response.content == gallery.cat.read_bytes()
    assert unquote_to_bytes(response.headers["content-disposition"]).endswith(b"''caf\xe9 \x1b[31m\n.jpg")


def test_only_indexed_content_is_served_and_only_by_id(api, gallery, tmp_path):
    assert api.get(f"photos/{gallery.ids[gallery.rocket]}/picture").status_code == 409
    for name in (NOBODY, "upright.jpg", str(gallery.upright).replace("/", "%2F"), "%ff%00"):
        assert api.get(f"photos/{name}/file").status_code == 404
    changed, id = str(shutil.copy(gallery.cat, tmp_path / "upright.jpg")), gallery.ids[gallery.upright]
    with pytest.raises(OfflineError, match="changed since"):
        read_indexed(id, [changed])
    assert read_indexed(id, [changed, str(gallery.upright)]) == gallery.upright.read_bytes()


@pytest.mark.parametrize(
    ("body", "status", "cause"),
    [
        ('{"query": "dog", "sketch": []}', 400, "only one"),
        ('{"query": "dog"', 400, "JSON"),
        ('{"query": ""}', 400, "empty"),
        ('{"query": "(dog, left of"}', 400, "Malformed"),
        ('{"query": "dog", "k": 10001}', 400, '"k" must be less than or equal to 10000.'),
        ('{"query": "dog", "min_score": NaN}', 400, '"min_score" must be a finite number.'),
        ('{"query": "dog", "limit": 5}', 400, 'There is no field called "limit".'),
        ('{"query": "dog", "since": "2024-01-01", "until": "2023-01-01"}', 400, "after"),
        ('{"query": "dog", "until": "2023-02-30"}', 400, "'2023-02-30' is not a date"),
        ('{"query": "dog", "folder": "\\ud800"}', 400, "cannot be in a path"),
        ('{"query": "dog", "folder": "~\\u0000"}', 400, "cannot be in a path"),
        ('{"since": "202"}', 400, "'202' is not a date such as 2024"),
        ('{"k": "ten"}', 400, '"k" must be a valid integer.'),
        ('{"sketch": [{"label": "dog", "box": [0, 0]}]}', 400, "A box is four numbers"),
        ('{"sketch": [{"box": [0, 0, 1, 1]}]}', 400, '"label" is missing.'),
        ("[]", 400, "must be a JSON object"),
        ('{"sketch": []}', 400, "empty"),
        ('{"sketch": [{"label": "dog", "box": [0, 0, 2, 1]}]}', 400, "fractions"),
        ('{"like": {"photo": "upright.jpg"}}', 400, "cut off"),
        (f'{{"like": {{"photo": "{NOBODY}"}}}}', 404, "No photo"),
    ],
)
def test_a_bad_request_is_refused_with_its_cause(api, body, status, cause):
    response = api.post("search", content=body, headers={"content-type": "application/json"})
    assert response.status_code == status
    assert cause in response.json()["detail"]


def test_odd_text_is_searched_as_any_other(api):
    body = json.dumps({"query": "a flag \udce9\ud800 \0 🙂", "folder": "/caf\udce9"})
    assert api.post("search", content=body, headers={"content-type": "application/json"}).json()["hits"] == []


def test_size_is_limited_whether_or_not_it_is_declared(api):
    large = json.dumps({"query": "dog " * 40_000}).encode()
    for content in (large, iter([large])):
        response = api.post("search", content=content, headers={"content-type": "application/json"})
        assert response.status_code == 413 and "the limit is 128 KiB" in response.json()["detail"]
    assert "cannot be read" in api.post("examples", content=large).json()["detail"]
    with socket.create_connection((api.base_url.host, api.base_url.port)) as connection:
        connection.sendall(
            b"POST /api/examples HTTP/1.1\r\nHost: localhost\r\nContent-Length: 70000000\r\n\r\n"
        )
        (response := HTTPResponse(connection)).begin()
        assert response.status == 413 and b"the limit is 64 MiB" in response.read()


def test_clients_at_once_each_get_their_own_answer(api):
    queries = ["a cat", "a dog", QUERY, "a rocket, no people"]
    alone = [found(api, query=query) for query in queries]
    with ThreadPoolExecutor(16) as pool:
        assert list(pool.map(lambda query: found(api, query=query), queries * 8)) == alone * 8


def test_a_port_in_use_is_one_clear_message(deixis, gallery, api):
    done = deixis("serve", "--index", gallery.index, "--port", api.base_url.port, status=1)
    assert "address already in use" in done.stderr


def test_listing_sorting_stacking_and_duplicates(api, gallery):
    listed = api.get("search", params={"sort": "oldest"}).json()
    days = [hit["captured"] for hit in listed["hits"]]
    assert listed["reading"] is None and len(days) == len(gallery.ids)
    assert days == sorted(days, key=lambda day: day or "9999") and any(days)
    assert [hit["captured"] for hit in found(api, query=QUERY, k=10, sort="oldest")] == days
    groups = api.get("duplicates").raise_for_status().json()
    assert len(found(api, k=10, stack=True)) == len(days) - sum(
        len(set(group["ids"])) - 1 for group in groups
    )
    assert api.get("search", params={"sort": "size"}).status_code == 400


def test_metadata_filters_and_the_overview(api, gallery):
    [hit] = found(api, query=QUERY, k=1, person="maria", place="portugal", rating=4, shape="landscape")
    assert (hit["path"], hit["metadata"]["town"]) == (str(gallery.upright), "Lisbon")
    overview = api.get("overview").json()
    assert (overview["years"], overview["people"]) == ({"2021": 1, "2023": 1}, {"María": 1})
    answer = api.get("search", params={"q": QUERY, "person": "Mario"}).json()
    assert not answer["hits"] and 'The closest: "María"' in answer["notice"]
    assert api.get("photos", params={"rating": "6"}).status_code == 400


def test_a_query_names_a_person_a_place_and_a_date(api, gallery):
    answer = api.get("search", params={"q": "maria and a flag, Lisbon, 2021", "min_score": 0}).json()
    assert [hit["path"] for hit in answer["hits"]] == [str(gallery.upright)]
    assert [tag["values"] for tag in answer["reading"]["tags"]] == [["María"], ["Lisbon"], ["2021"]]
    assert api.get("parse", params={"q": "Maria"}).json()["phrases"][0]["people"] == ["María"]
    assert "place Lisbon, date 2023" in api.get("search", params={"q": "Lisbon, 2023"}).json()["notice"]


def test_a_hit_gives_its_absences_counts_and_places(api, gallery):
    answer = api.get("search", params={"q": "exactly one helmet on the right, no cat", "min_score": 0}).json()
    chances = {
        hit["path"]: {each["kind"]: each["score"] for each in hit["conditions"]} for hit in answer["hits"]
    }
    assert answer["scores"] == "chance"
    assert chances[str(gallery.upright)].keys() == {"count", "place", "absent"}
    assert chances[str(gallery.upright)]["place"] > 0.5
    assert chances[str(gallery.upright)]["absent"] > 0.5 > chances[str(gallery.cat)]["absent"]


def test_the_reading_says_what_it_dropped_and_corrected(api):
    reading = api.get("parse", params={"q": "we need a girafe on the left, not Running"}).json()
    assert (reading["ignored"], reading["dropped"]) == (["we need"], ["Running"])
    assert reading["corrections"] == [["girafe", "giraffe"]]
    assert api.get("parse", params={"q": "a cup that is near a cat, with copy space"}).json()["dropped"] == []


def test_no_hits_are_blamed_on_their_cause(api):
    causes = {
        "q=a cat": None,
        "q=a cat&since=2090": "filters",
        "q=Lisbon, 2023": "tags",
        "q=a giraffe": "query",
    }
    assert {request: api.get(f"search?{request}").json()["cause"] for request in causes} == causes


@pytest.mark.parametrize("query", ["a cat", "cosy atmosphere"])
def test_a_hit_that_is_marked_wrong_comes_last(api, query):
    first, *_ = found(api, query=query)
    wrong = {"photo": first["id"], "box": first["matches"][0]["box"] if first["matches"] else None}
    answer = api.post("search", json={"query": query, "unlike": [wrong]}).raise_for_status().json()
    assert (answer["scores"], answer["hits"][-1]["id"]) == ("rank", first["id"])
    assert answer["hits"][-1]["score"] != first["score"]


def test_an_arrangement_names_things_and_keeps_the_one_that_was_searched_for(api, gallery):
    def names(photo, **request):
        answer = api.post("search", json={"arrangement": {"photo": gallery.ids[photo], **request}}).json()
        assert answer["hits"][0]["path"] in (str(photo), str(gallery.turned)) and answer["scores"] == "rank"
        return [phrase["text"] for phrase in answer["reading"]["phrases"]]

    assert names(gallery.cat) == ["cat"]
    assert "person" in names(gallery.upright)
    kept, *others = names(gallery.upright, keep=[{"label": "two visors", "box": [324, 332, 594, 500]}])
    assert kept == "visor" and "person" in others and "helmet" not in others
