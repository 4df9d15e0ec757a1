"""`deixis ground` and `deixis describe`."""

import json

import numpy as np
import pytest
import skimage.data
from PIL import Image

from deixis.models.boxes import iou
from deixis.query.engine import Engine

HELMET, ROCKET, WOMAN = (278, 345, 505, 505), (355, 0, 470, 290), (20, 15, 365, 510)  # in astronaut.png


def lies_on(box, truth):
    return iou(np.float32(box), np.float32(truth)) > 0.5


@pytest.fixture(scope="module")
def cats(tmp_path_factory):
    """A photo that no index holds: one cat on each side of a cup."""
    path, sheet = tmp_path_factory.mktemp("cats") / "cats.jpg", Image.new("RGB", (1000, 600), "white")
    for x, pixels in (
        (0, skimage.data.chelsea()),
        (350, skimage.data.coffee()),
        (700, skimage.data.chelsea()),
    ):
        sheet.paste(Image.fromarray(pixels).resize((300, 220)), (x, 200))
    sheet.save(path)
    return path


def test_each_phrase_gets_its_box(deixis, photos, photo_index, tmp_path):
    sentence = "A woman with a black helmet sits beside a rocket, with no dog."
    done = deixis(
        "ground",
        photos / "astronaut.png",
        sentence,
        "--index",
        photo_index,
        "--format",
        "json",
        "--draw",
        tmp_path,
    )
    *matches, dog = json.loads(done.stdout)["matches"]
    for match, truth in zip(matches, (WOMAN, HELMET, ROCKET), strict=True):
        assert lies_on(match["box"], truth), match
    assert dog is None and (tmp_path / "astronaut.boxes.jpg").exists()


def test_a_plural_grounds_to_its_group_and_a_place_picks_one(cats):
    engine = Engine([])
    for sentence, truth in [
        ("two cats", (0, 200, 1000, 420)),
        ("two cats facing each other", (0, 200, 1000, 420)),
        ("a giraffe or a saucer", (385, 235, 595, 418)),
        ("the cat on the left", (0, 200, 300, 420)),
        ("the cat on the right", (700, 200, 1000, 420)),
        ("a cat to the right of a cup", (700, 200, 1000, 420)),
    ]:
        assert lies_on(engine.ground(cats, sentence).matches[0].box, truth), sentence


def test_a_bad_request_costs_only_itself(deixis, photos, photo_index, tmp_path):
    good = {
        "path": str(photos / "astronaut.png"),
        "sentence": "A rocket behind her black helmet.",
        "phrases": ["her black helmet", "", "a rocket"],
    }
    rows = [{"id": "007"} | good, {"id": "b", "sentence": "a dog"}, good | {"id": "c", "path": "gone.jpg"}]
    (tmp_path / "in.jsonl").write_text("\n".join(map(json.dumps, rows)))
    done = deixis(
        "ground",
        "--requests",
        tmp_path / "in.jsonl",
        "--out",
        tmp_path / "out.jsonl",
        "--index",
        photo_index,
        status=1,
    )
    assert 'line 2: "path" is missing' in done.stderr and "line 3" in done.stderr
    first, *others = map(json.loads, (tmp_path / "out.jsonl").read_text().splitlines())
    helmet, nothing, rocket = first["boxes"]
    assert first["id"] == "007" and lies_on(helmet, HELMET) and nothing is None and lies_on(rocket, ROCKET)
    assert [(row["id"], bool(row["error"])) for row in others] == [("b", True), ("c", True)]


def test_sentences_are_ranked_for_a_photo(deixis, photos, photo_index, tmp_path):
    sentences = ["a dog on a beach", "a man to the left of a tripod", "a man to the right of a tripod"]
    (tmp_path / "list.txt").write_text("\n".join(sentences))
    for name, given, best in (
        ("camera.png", [tmp_path / "list.txt"], 1),
        ("camera_mirrored.png", sentences, 2),
    ):
        ranked = json.loads(
            deixis("describe", photos / name, *given, "--index", photo_index, "--format", "json").stdout
        )
        assert [row["sentence"] for row in ranked] == [sentences[best], sentences[3 - best], sentences[0]]


@pytest.mark.parametrize(
    ("arguments", "status", "cause"),
    [
        (["ground", "a.jpg"], 2, "give a PHOTO and a SENTENCE"),
        (["ground", "a.jpg", " "], 2, "empty"),
        (["ground", "gone.jpg", "a dog"], 1, "gone.jpg"),
        (["ground", __file__, "a dog"], 1, "cannot read"),
        (["describe", "a.jpg", "gone.txt"], 1, "gone.txt"),
    ],
)
def test_a_mistake_gets_one_message(deixis, arguments, status, cause):
    assert cause in deixis(*arguments, status=status).stderr
