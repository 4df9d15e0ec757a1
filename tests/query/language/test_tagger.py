import json
import shutil
from itertools import product
from pathlib import Path

import pytest

from deixis.errors import DeixisError
from deixis.query.language.tagger import SHIPPED, Tagger
from deixis.training.tagger import train_tagger


def caption(subject, verb, target):
    text = f"{subject} {verb} {target}"
    return {
        "text": text,
        "phrases": [{"text": subject, "start": 0}, {"text": target, "start": text.rindex(target)}],
    }


@pytest.fixture
def captions(tmp_path):
    things = [f"a {colour}{noun}" for colour in ("", "red ", "big ") for noun in ("dog", "cat", "hat", "box")]
    rows = [{"sentences": [caption(*parts)]} for parts in product(things, ("sees", "is near"), things)]
    path = tmp_path / "captions.jsonl"
    path.write_text("\n".join(map(json.dumps, rows)))
    return path


def test_training_is_seeded_and_finds_phrases_with_unseen_nouns(captions, tmp_path):
    for name in ("one.npz", "two.npz"):
        train_tagger([captions], tmp_path / name)
    one, two = Tagger.load(tmp_path / "one.npz"), Tagger.load(tmp_path / "two.npz")
    assert (one.weights == two.weights).all()
    assert one.spans(["a", "red", "wombat", "is", "near", "a", "fern"]) == [(0, 3), (5, 7)]


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ('{"photo": "a.jpg"}', 'line 289: "sentences" is missing'),
        (
            '{"sentences": [{"text": "a dog", "phrases": [{"text": "dog", "start": 0}]}]}',
            "line 289: the phrase",
        ),
        ("{", "line 289"),
    ],
)
def test_a_bad_line_is_named_and_leaves_the_old_weights(captions, tmp_path, line, cause):
    captions.write_text(f"{captions.read_text()}\n{line}")
    out = Path(shutil.copy(SHIPPED, tmp_path))
    with pytest.raises(DeixisError, match=cause):
        train_tagger([captions], out)
    assert out.read_bytes() == SHIPPED.read_bytes()
