"""The shipped templates' geometry, and their estimation from triplets."""

import json

import numpy as np
import pytest
from PIL import Image

from deixis.models.backbone.checkpoints import Backbones
from deixis.models.heads import Heads
from deixis.models.odds import sigmoid
from deixis.models.pooling.relations import SPATIAL
from deixis.models.pooling.templates import Templates

SHIPPED = Templates.of(Heads.default(Backbones()))
TABLE = [0.3, 0.5, 0.7, 0.8]


def random_boxes(seed):
    return np.sort(np.random.default_rng(seed).random((500, 2, 2), np.float32), axis=1).reshape(-1, 4)


def chance(templates, relation, subject, object):
    return float(sigmoid(templates.logits(relation, np.float32(subject), np.float32(object))))


@pytest.mark.parametrize("relation", SPATIAL)
def test_a_mirror_swaps_left_and_right_and_changes_nothing_else(relation):
    subjects, objects = random_boxes(0), random_boxes(1)
    mirrored = [boxes[:, [2, 1, 0, 3]] * np.float32([-1, 1, -1, 1]) for boxes in (subjects, objects)]
    twin = {"left of": "right of", "right of": "left of"}.get(relation, relation)
    expected = sigmoid(SHIPPED.logits(relation, subjects, objects))
    assert sigmoid(SHIPPED.logits(twin, *mirrored)) == pytest.approx(expected, abs=0.05)
    assert expected.min() < 0.2 < 0.6 < expected.max()


@pytest.mark.parametrize(
    ("relation", "yes", "no"),
    [
        ("left of", [0.0, 0.5, 0.1, 0.7], [0.8, 0.5, 0.9, 0.7]),
        ("above", [0.4, 0.0, 0.6, 0.2], [0.4, 0.85, 0.6, 1.0]),
        ("on", [0.45, 0.42, 0.55, 0.58], [0.45, 0.0, 0.55, 0.1]),
        ("under", [0.4, 0.75, 0.6, 0.95], [0.4, 0.3, 0.6, 0.5]),
        ("in", [0.45, 0.58, 0.55, 0.7], [0.85, 0.58, 0.95, 0.7]),
        ("in front of", [0.35, 0.6, 0.6, 1.0], [0.35, 0.3, 0.6, 0.6]),
        ("behind", [0.35, 0.3, 0.6, 0.6], [0.35, 0.6, 0.6, 1.0]),
        ("next to", [0.72, 0.5, 0.98, 0.8], [0.95, 0.0, 1.0, 0.05]),
    ],
)
def test_each_relation_means_what_people_mean(relation, yes, no):
    assert chance(SHIPPED, relation, yes, TABLE) > 0.45 > 0.3 > chance(SHIPPED, relation, no, TABLE)


def test_a_relation_is_learned_and_lends_to_its_opposite(deixis, tmp_path):
    """In this data "on" is used the wrong way up, so nothing but the data can give the result."""
    random, lines = np.random.default_rng(0), []
    for number in range(150):
        x, y, across, down = (random.random(4) * [50, 30, 30, 20] + [15, 5, -15, 15]).tolist()
        subject, object = [x + across, y + down, x + across + 15, y + down + 15], [x, y, x + 15, y + 15]
        triplet = {"subject": {"box": subject}, "relation": "Sits on", "object": {"box": object}}
        lines.append(
            json.dumps({"photo": f"{number}.jpg", "width": 100, "height": 100, "triplets": [triplet]})
        )
    (tmp_path / "labels.jsonl").write_text("\n".join(lines))
    deixis("train", "templates", tmp_path, "--out", tmp_path / "heads.npz")
    learned = Templates.of(Heads.load(tmp_path / "heads.npz", Backbones()))
    high, low = [0.4, 0.1, 0.6, 0.3], [0.4, 0.45, 0.6, 0.65]
    assert chance(learned, "under", low, high) < chance(learned, "under", high, low) - 0.5
    assert (learned.tables["behind"] == SHIPPED.tables["behind"]).all()


def test_the_heat_maps_show_the_templates(deixis, tmp_path):
    deixis("templates", "to the left of", "--out", tmp_path / "left.png")
    with Image.open(tmp_path / "left.png") as picture:
        left, right = (picture.getpixel((x, 128)) for x in (50, 210))
    assert left[0] > left[2] and right[2] > right[0]
    assert "across from" in deixis("templates").stdout
    assert "no template for 'juggling'" in deixis("templates", "juggles", status=2).stderr
