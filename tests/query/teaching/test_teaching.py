"""Teaching words, and learning for one search, with real photos and the real models."""

import json
import stat
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import deixis
from deixis import Mark
from deixis.errors import DeixisError
from deixis.indexer.upkeep import source_folders
from deixis.indexer.upkeep.backup import backup
from deixis.models.boxes import iou
from deixis.query.teaching.marks import read_marks
from deixis.workers.check import check

HELMET = (278, 345, 505, 505)  # in astronaut.png
CUP = (170, 15, 410, 300)  # in coffee.png


def names(hits):
    return [Path(hit.path).name for hit in hits]


def scores(engine, query):
    return {Path(hit.path).name: hit.score for hit in engine.search(query, min_score=0)}


def write(path, *rows):
    path.write_text("".join(json.dumps(row, default=str) + "\n" for row in rows))
    return path


@pytest.fixture
def taught(index_copy, photos):
    deixis.teach("Zorbex", [Mark(photos / "astronaut.png", HELMET)], index_copy)
    return index_copy


def test_a_taught_word_works_like_any_noun(taught, photos, photo_index, tmp_path):
    with deixis.Engine(taught) as engine, deixis.Engine(photo_index) as untaught:
        for query in ("zorbex", "zorbexes", "(zorbex, right of, flag)", "a woman posing with a zorbex"):
            assert names(engine.search(query)) == ["astronaut.png"], query
        assert not engine.search("a zorbex left of a flag")
        assert "astronaut.png" not in names(people := engine.search("a person and no zorbex")) and people
        assert names(engine.search(deixis.sketch([("zorbex", (0.5, 0.6, 1, 1))])))[0] == "astronaut.png"
        for phrases in (None, ["a zorbex"]):
            match = engine.ground(photos / "astronaut.png", "a woman with a zorbex", phrases).matches[-1]
            assert iou(np.float32(match.box), np.float32(HELMET)) > 0.6
        found = [each for photo in engine.instances(["zorbex"]) for each in photo.instances]
        assert iou(np.float32(max(found, key=lambda each: each.score).box), np.float32(HELMET)) > 0.6
        assert engine.search("a cup on a table") == untaught.search("a cup on a table")
    (tmp_path / "list.txt").write_text("zorbex\n")
    assert deixis.batch(tmp_path / "list.txt", tmp_path / "hits.jsonl", taught).hits == 1


def test_check_finds_damage_in_a_words_examples(taught):
    [path] = (taught / "words").iterdir()
    data = bytearray(path.read_bytes())
    data[data.index(b"examples.npy") + 1000] ^= 1
    path.write_bytes(data)
    with pytest.raises(DeixisError, match=r"taught word .* is damaged"):
        check(taught)


def test_a_taught_word_goes_with_the_archives_own_words(taught):
    with deixis.Engine(taught) as engine:
        query = engine.read("two zorbexes in 2019")
    assert query.has_learned_words
    assert [query.text[slice(*tag.span)][-4:] for tag in query.tags if tag.kind == "date"] == ["2019"]


def test_an_open_engine_sees_a_word_improved_and_forgotten(index_copy, photos):
    astronaut, coffee = photos / "astronaut.png", photos / "coffee.png"
    with deixis.Engine(index_copy) as engine:
        english = scores(engine, "cat")
        deixis.teach("cat", [Mark(astronaut, HELMET), Mark(coffee, CUP)], index_copy)
        both = scores(engine, "cat")
        word = deixis.teach("cat", [Mark(coffee, right=False)], index_copy)  # which overrules the cup
        assert (word.right, word.wrong) == (1, 1) and deixis.taught_words(index_copy) == [word]
        assert scores(engine, "cat")["coffee.png"] < both["coffee.png"] / 2
        assert names(engine.search("cat")) == ["astronaut.png"]
        deixis.forget("Cat", index_copy)
        assert scores(engine, "cat") == english


def test_a_word_outlives_its_photos_and_keeps_no_path(taught, photos, tmp_path):
    source_folders.remove(taught, str(photos / "astronaut.png"), True)
    copy = backup(taught, tmp_path / "backup").folder
    for index in (taught, copy):
        [file] = (index / "words").iterdir()
        assert stat.S_IMODE(file.stat().st_mode) == 0o600
        assert not any("astronaut".encode(code) in file.read_bytes() for code in ("utf-8", "utf-32-le"))
    assert deixis.teach("zorbex", [Mark(photos / "coffee.png", right=False)], copy).right == 1
    with deixis.Engine(copy) as engine:
        [(_, score)] = engine.describe(photos / "astronaut.png", "a zorbex")
        assert score > 0.5


def test_bad_rows_are_reported_by_line_and_nothing_is_learned(index_copy, photos, tmp_path):
    photo = photos / "astronaut.png"
    file = write(
        tmp_path / "marks.jsonl",
        {"path": photo, "box": HELMET, "right": True},
        {"path": "nowhere.jpg", "right": True},
        {"path": photo, "box": [400, 400, 900, 900], "right": True},
        {"path": photo, "box": [0.1, 0.1, 0.5, 0.5]},
        {"path": photo, "box": [1, 2, 3]},
        {"path": photo, "right": "perhaps"},
        {"path": photo, "correct": False},
        {"path": photo, "right": False},
    )
    with pytest.raises(deixis.UsageError) as error:
        deixis.teach("zorbex", file, index_copy)
    causes = ["nowhere.jpg", "outside", "pixels", "four numbers", "true or false", "missing", "opposite"]
    for line, (message, cause) in enumerate(zip(str(error.value).splitlines()[1:], causes, strict=True), 2):
        assert f"line {line}:" in message and cause in message
    with pytest.raises(deixis.UsageError, match="one right example"):
        deixis.teach("zorbex", [Mark(photo, right=False)], index_copy)
    assert deixis.taught_words(index_copy) == []


@pytest.mark.parametrize(
    "table",
    [
        'path,box,right\na.jpg,"[1, 2, 30.5, 40]",TRUE\nb.jpg,,FALSE\n',
        "Path;Box;Right\r\na.jpg;1 2 30.5 40;yes\r\nb.jpg;;no\r\n",
        "path,x0,y0,x1,y1,right\na.jpg,1,2,30.5,40,1\nb.jpg,,,,,0\n",
    ],
)
def test_tables_of_marks(table, tmp_path):
    (tmp_path / "marks.csv").write_text(table)
    beside = str(tmp_path / "b.jpg")
    marks = read_marks(str(tmp_path / "marks.csv"), None, beside.__eq__)
    assert list(marks) == [Mark("a.jpg", (1, 2, 30.5, 40)), Mark(beside, right=False)]


def test_learning_for_one_search(photo_index, photos):
    astronaut, coffee, cat = (photos / name for name in ("astronaut.png", "coffee.png", "chelsea.png"))
    with deixis.Engine(photo_index) as engine:
        assert {*names(engine.search(engine.learn([Mark(coffee), Mark(cat)]), 2))} == {coffee.name, cat.name}
        alike, apart = (engine.learn([Mark(coffee), *more]) for more in ([], [Mark(cat, right=False)]))
        assert scores(engine, apart)[cat.name] < scores(engine, alike)[cat.name]
        thing = engine.learn([Mark(astronaut, HELMET), Mark(coffee, CUP, right=False)])
        assert names(hits := engine.search(thing))[0] == astronaut.name and len(hits) == 7
        men = engine.learn([Mark(photos / "camera.png")], "a man left of a tripod")
        assert names(engine.search(men, 1)) == ["camera.png"]
        others = engine.learn([Mark(photos / "camera.png", right=False)], "a person")
        assert names(engine.search(others, 1)) == [astronaut.name]
        with pytest.raises(deixis.UsageError, match="unlike"):
            engine.learn([Mark(cat, right=False)])
    assert not (photo_index / "words").exists()


def test_the_commands(deixis, index_copy, photos, tmp_path):
    def run(*arguments, **options):
        return deixis(*arguments, "--index", index_copy, **options)

    file = write(tmp_path / "marks.jsonl", {"path": photos / "coffee.png", "box": CUP, "right": True})
    assert "already English" in run("teach", "rocket", "--examples", file).stderr
    assert run("teach", "--list").stdout.startswith("rocket: 1 right example and 0 wrong")
    found = run("search", "a rocket", "--format", "paths")
    assert found.stdout.strip() == str(photos / "coffee.png") and "Taught: rocket" in found.stderr
    assert json.loads(run("parse", "two rockets", "--format", "json").stdout)["taught"] == ["rocket"]
    run("teach", "rocket", "--forget")
    examples = ["--like", photos / "rocket.jpg", "--like", photos / "coffee.png"]
    found = run("search", "a rocket", *examples, "--unlike", photos / "chelsea.png", "--format", "paths")
    assert found.stdout.startswith(str(photos / "rocket.jpg"))
    assert "one for each" in run("search", *examples, "--box", "1,2,30,40", status=2).stderr


def test_teaching_from_indexed_photos_needs_no_pytorch(index_copy, photos):
    program = (
        "import deixis, sys; deixis.teach('zorbex', [deixis.Mark(sys.argv[1])], sys.argv[2]);"
        "deixis.Engine(sys.argv[2]).search('zorbex'); assert not {'torch', 'ray'} & sys.modules.keys()"
    )
    subprocess.run([sys.executable, "-c", program, photos / "chelsea.png", index_copy], check=True)
