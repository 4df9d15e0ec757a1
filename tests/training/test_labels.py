"""Reading training data in each of its formats."""

import json
import re

import pytest

from deixis.errors import DeixisError
from deixis.training.data.judgements import Judgements, read_judged
from deixis.training.data.label_files import read_labels
from deixis.training.data.labels import Caption, Marked, Thing

DOG = (0.1, 0.2, 0.5, 1.0)
ROW = {"photo": "7.jpg", "width": 200, "height": 100, "objects": [{"name": "dog", "box": [20, 20, 100, 100]}]}


def write(path, text=""):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text if isinstance(text, str) else json.dumps(text), encoding="utf-8")
    return path


def test_json_lines_as_an_editor_saves_them(tmp_path):
    write(tmp_path / "photos" / "7.jpg")
    write(
        tmp_path / "labels.jsonl",
        f"\ufeff{json.dumps(ROW)}\r\n\r\n" + '{"photo": "7.jpg", "captions": "A dog."}',
    )
    [photo] = read_labels([tmp_path])
    assert (photo.objects, photo.captions) == ([Thing("dog", DOG)], [Caption("A dog.", [])])


def test_coco_as_it_is_distributed(tmp_path):
    images = [{"id": 7, "file_name": "7.jpg", "width": 200, "height": 100}]
    notes = [
        {"image_id": 7, "category_id": 18, "bbox": [20, 20, 80, 80], "iscrowd": crowd} for crowd in (0, 1)
    ]
    instances = {"images": images, "annotations": notes, "categories": [{"id": 18, "name": "dog"}]}
    captions = {"images": images, "annotations": [{"image_id": 7, "caption": "A dog."}]}
    path = write(tmp_path / "val2017" / "7.jpg")
    files = [
        write(tmp_path / "annotations" / f"{name}_val2017.json", data)
        for name, data in (("captions", captions), ("instances", instances))
    ]
    [photo] = read_labels(files)
    assert (photo.path, photo.objects, photo.captions) == (path, [Thing("dog", DOG)], [Caption("A dog.", [])])


def test_flickr30k_entities_as_it_is_distributed(tmp_path):
    write(tmp_path / "flickr30k-images" / "7.jpg")
    write(tmp_path / "train.txt", "7\n")
    write(tmp_path / "Sentences" / "8.txt", "Of the test split .")
    write(tmp_path / "Sentences" / "7.txt", "[/EN#1/animals A dog] runs on [/EN#2/scene/other the beach] .\n")
    write(
        tmp_path / "Annotations" / "7.xml",
        "<annotation><size><width>200</width><height>100</height></size><object><name>1</name><bndbox><xmin>21</xmin>"
        "<ymin>21</ymin><xmax>101</xmax><ymax>101</ymax></bndbox></object>"
        "<object><name>2</name><nobndbox>0</nobndbox><scene>1</scene></object></annotation>",
    )
    [photo] = read_labels([tmp_path])
    assert photo.captions == [
        Caption("A dog runs on the beach .", [Marked("A dog", 0, [DOG]), Marked("the beach", 14, [])])
    ]


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        (ROW | {"objects": [{"name": "dog"}]}, '"box" is missing'),
        (ROW | {"objects": [{"name": "dog", "box": [20, 20, 300, 100]}]}, "lies outside the photo"),
        (ROW | {"objects": [{"name": "dog", "box": [90, 20, 30, 60]}]}, "is not x0, y0, x1, y1"),
        (ROW | {"width": "wide"}, "must be positive numbers"),
        (ROW | {"objects": 3}, "wrong type"),
        (ROW | {"photo": "gone.jpg"}, "there is no photo"),
        (
            ROW | {"sentences": [{"text": "A dog", "phrases": [{"text": "cat", "boxes": []}]}]},
            "is not at that place",
        ),
        ({"photo": "7.jpg"}, "it has none of"),
        ("{", "not JSON"),
    ],
)
def test_a_fault_is_reported_by_file_and_line(tmp_path, line, cause):
    write(tmp_path / "7.jpg")
    path = write(
        tmp_path / "mine.jsonl", f"{json.dumps(ROW)}\n\n{line if isinstance(line, str) else json.dumps(line)}"
    )
    with pytest.raises(DeixisError, match=f"mine.jsonl, line 3: .*{re.escape(cause)}"):
        read_labels([path])


def test_a_rare_fault_in_a_large_set_is_told_and_left_out(tmp_path):
    rows = [json.dumps({"photo": f"{n}.jpg", "triplets": []}) for n in range(1000)]
    told = []
    assert (
        len(read_labels([write(tmp_path / "big.jsonl", "\n".join([*rows, "{"]))], notify=told.append)) == 1000
    )
    assert len(told) == 1 and "line 1001" in told[0]


def test_judged_queries_in_a_table_and_their_photos(tmp_path):
    table = 'Query;Relevant\na dog;a.jpg\nA dog.;2020/b.jpg\na cat;"[""b.jpg""]"\na yak;\n'
    dog, cat, yak = read_judged(write(tmp_path / "judged.csv", table))
    photos = Judgements([["/p/a.jpg"], ["/p/2019/b.jpg"], ["/p/2020/b.jpg"]])
    assert [photos.of(judged)[0].tolist() for judged in (dog, yak)] == [[True, False, True], [False] * 3]
    with pytest.raises(DeixisError, match="could be 2 photos"):
        photos.of(cat)
