"""Reads labels: JSON lines, COCO's annotation files, and Flickr30k Entities as it is distributed."""

import gzip
import json
import math
import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

from deixis.errors import DeixisError
from deixis.models.pooling.relations import canonical
from deixis.query.graph import Box
from deixis.training.data.labels import Caption, Choice, Labelled, Marked, Thing, Triplet

_IN_A_FOLDER = ("labels.jsonl", "labels.jsonl.gz", "train.jsonl", "train.jsonl.gz")
_SLACK = 0.02  # of the frame: annotators' boxes overhang it a little
_MOST_PROBLEMS = 20
_ENTITY = re.compile(r"\[/EN#(\d+)\S* ([^\]]*)\]")


def read_labels(
    sources: Sequence[Path],
    photos: Path | None = None,
    notify: Callable[[str], object] = lambda message: None,
) -> list[Labelled]:
    """Return the labelled photos, joining labels of the same photo. Faults are raised in one error.

    Public data sets have a few faults, so up to one for every thousand photos is only passed to `notify`.
    """
    reader, found = _Reader(photos), dict[Path, Labelled]()
    for source in sources:
        with _reporting(source):
            for photo in reader.read(source):
                if (known := found.setdefault(photo.path, photo)) is not photo:
                    known.captions += photo.captions
                    known.triplets += photo.triplets
                    known.choices += photo.choices
                    if photo.objects is not None:
                        known.objects = (known.objects or []) + photo.objects
    problems = reader.problems
    for photo in list(found.values()):
        if photo.is_seen and not photo.path.is_file():
            problems.append(f"{photo.place}: there is no photo {found.pop(photo.path).path} (see --photos)")
    if len(problems) > len(found) // 1000:
        more = [f"and {len(problems) - _MOST_PROBLEMS:,} more"] * (len(problems) > _MOST_PROBLEMS)
        raise DeixisError("\n  ".join(["nothing was trained:", *problems[:_MOST_PROBLEMS], *more]))
    for problem in problems:
        notify(f"left out: {problem}")
    return list(found.values())


def read_json_lines[T](source: Path, convert: Callable[[dict[str, Any]], T]) -> list[T]:
    """Return what `convert` makes of each line of a file, which may be gzipped. A bad line is an error."""
    reader = _Reader(None)
    with _reporting(source):
        rows = list(reader.lines(source, lambda row, *_: convert(row)))
    if reader.problems:
        raise DeixisError(reader.problems[0])
    return rows


@contextmanager
def _reporting(source: Path) -> Iterator[None]:
    try:
        yield
    except (OSError, EOFError, UnicodeError) as error:
        raise DeixisError(f"cannot read {source}: {getattr(error, 'strerror', None) or error}") from error


class _Reader:
    def __init__(self, photos: Path | None) -> None:
        self._photos = photos
        self.problems: list[str] = []

    def read(self, source: Path) -> Iterator[Labelled]:
        if (source / "Sentences").is_dir():
            return self._entities(source)
        if source.is_dir():
            files = [source / name for name in _IN_A_FOLDER if (source / name).exists()]
            if not files:
                raise DeixisError(f"{source} holds no {_IN_A_FOLDER[0]}, and is not Flickr30k Entities")
            source = files[0]
        return self._coco(source) if source.suffix.lower() == ".json" else self.lines(source, self._photo)

    @contextmanager
    def _at(self, place: str) -> Iterator[None]:
        try:
            yield
        except KeyError as error:
            self.problems.append(f'{place}: "{error.args[0]}" is missing')
        except json.JSONDecodeError as error:
            self.problems.append(f"{place}: not JSON ({error.msg})")
        except (ValueError, ElementTree.ParseError) as error:
            self.problems.append(f"{place}: {error}")
        except (TypeError, AttributeError) as error:
            self.problems.append(f"{place}: a field has the wrong type ({error})")

    def _find(self, name: str, *folders: Path) -> Path:
        paths = [folder / name for folder in ([self._photos] if self._photos else []) + list(folders)]
        return next((path for path in paths if path.is_file()), paths[0]).absolute()

    def lines[T](self, source: Path, convert: Callable[[dict[str, Any], str, Path], T]) -> Iterator[T]:
        with (gzip.open if source.suffix.lower() == ".gz" else open)(
            source, "rt", encoding="utf-8-sig"
        ) as lines:
            for number, line in enumerate(lines, 1):
                if line.strip():
                    with self._at(place := f"{source}, line {number}"):
                        yield convert(json.loads(line), place, source)

    def _photo(self, row: dict[str, Any], place: str, source: Path) -> Labelled:
        def box(corners: Sequence[float]) -> Box:
            return _box(corners, row["width"], row["height"])

        def marked(sentence: str, phrase: dict[str, Any]) -> Marked:
            text = _text(phrase["text"])
            start = phrase.get("start", sentence.find(text))
            if start < 0 or not sentence.startswith(text, start):
                raise ValueError(f"the phrase {text!r} is not at that place in {sentence!r}")
            return Marked(text, start, list(map(box, phrase["boxes"])))

        if not row.keys() & {"captions", "sentences", "objects", "triplets", "true"}:
            raise ValueError('it has none of "captions", "sentences", "objects", "triplets" and "true"')
        photo = Labelled(self._find(row["photo"], source.parent / "photos", source.parent), place, source)
        captions = row.get("captions", [])
        photo.captions = [
            Caption(_text(text), []) for text in ([captions] if isinstance(captions, str) else captions)
        ]
        for sentence in row.get("sentences", ()):
            text = _text(sentence["text"])
            photo.captions.append(Caption(text, [marked(text, each) for each in sentence.get("phrases", ())]))
        if "objects" in row:
            photo.objects = [
                Thing(_text(each["name"]).strip().lower(), box(each["box"])) for each in row["objects"]
            ]
        for each in row.get("triplets", ()):
            subject, object = (
                Thing(end.get("name", "").strip().lower(), box(end["box"]))
                for end in (each["subject"], each["object"])
            )
            photo.triplets.append(Triplet(subject, canonical(_text(each["relation"])), object))
        if "true" in row:
            photo.choices.append(Choice(_text(row["true"]), _text(row["false"])))
        return photo

    def _coco(self, source: Path) -> Iterator[Labelled]:
        """Yield the photos of a COCO file. Those of `annotations/x_train2017.json` lie in `train2017`."""
        with self._at(str(source)):
            data = json.loads(source.read_bytes())
            names = {category["id"]: category["name"] for category in data.get("categories", ())}
            split, here = source.stem.rpartition("_")[2], source.parent
            folders = here.parent / split, here.parent / "images" / split, here / split, here / "photos", here
            photos, sizes = {}, {}
            for number, image in enumerate(data["images"], 1):
                with self._at(place := f"{source}, image {number}"):
                    sizes[image["id"]] = image["width"], image["height"]
                    path = self._find(image["file_name"], *folders)
                    photos[image["id"]] = Labelled(path, place, source, [] if names else None)
            for number, note in enumerate(data["annotations"], 1):
                with self._at(f"{source}, annotation {number}"):
                    if not (photo := photos.get(note["image_id"])):
                        raise ValueError(f"no image has the id {note['image_id']}")
                    if "caption" in note or photo.objects is None:
                        photo.captions.append(Caption(_text(note["caption"]), []))
                    elif not note.get("iscrowd"):
                        x, y, width, height = note["bbox"]
                        box = _box([x, y, x + width, y + height], *sizes[note["image_id"]])
                        photo.objects.append(Thing(names[note["category_id"]], box))
            yield from photos.values()

    def _entities(self, source: Path) -> Iterator[Labelled]:
        """Yield the photos of Flickr30k Entities: those in `train.txt` if it exists, and else all."""
        split = source / "train.txt"
        wanted = set(split.read_text().split()) if split.exists() else None
        for path in sorted((source / "Sentences").glob("*.txt")):
            if wanted is not None and path.stem not in wanted:
                continue
            with self._at(str(notes := source / "Annotations" / f"{path.stem}.xml")):
                if not notes.is_file():
                    raise ValueError("there is no such file")
                boxes = _entity_boxes(ElementTree.parse(notes).getroot())
                lines = filter(str.strip, path.read_text(encoding="utf-8-sig").splitlines())
                folders = source / "flickr30k-images", source.parent / "flickr30k-images", source / "photos"
                captions = [_entity_caption(line, boxes) for line in lines]
                yield Labelled(self._find(f"{path.stem}.jpg", *folders), str(path), source, captions=captions)


def _entity_boxes(root: ElementTree.Element) -> dict[str, list[Box]]:
    def numbers(parent: ElementTree.Element, *paths: str) -> list[float]:
        found = {path: parent.findtext(path) for path in paths}
        if missing := [path for path, text in found.items() if text is None]:
            raise KeyError(missing[0])
        return [float(text or "") for text in found.values()]

    size, boxes = numbers(root, "size/width", "size/height"), defaultdict(list)
    for thing in root.iterfind("object[bndbox]"):
        corners = numbers(thing, "bndbox/xmin", "bndbox/ymin", "bndbox/xmax", "bndbox/ymax")
        for name in thing.iterfind("name"):
            boxes[name.text].append(_box([corner - 1 for corner in corners], *size))  # they count from 1
    return boxes


def _entity_caption(line: str, boxes: dict[str, list[Box]]) -> Caption:
    phrases = [
        Marked(match[2], len(_ENTITY.sub(r"\2", line[: match.start()])), boxes.get(match[1], []))
        for match in _ENTITY.finditer(line)
    ]
    return Caption(_ENTITY.sub(r"\2", line), phrases)


def _text(value: object) -> str:
    if not isinstance(value, str) or not value.strip():
        raise ValueError(f"expected some text, and found {json.dumps(value)[:40]}")
    return value


def _box(corners: Sequence[float], width: float, height: float) -> Box:
    if not all(isinstance(side, int | float) and 0 < side < math.inf for side in (width, height)):
        raise ValueError(f"the width and height must be positive numbers, not {width!r} and {height!r}")
    if len(corners) != 4 or not (corners[0] <= corners[2] and corners[1] <= corners[3]):
        raise ValueError(f"the box {corners} is not x0, y0, x1, y1")
    fractions = [corner / side for corner, side in zip(corners, (width, height) * 2, strict=True)]
    if min(fractions) < -_SLACK - 1 / min(width, height) or max(fractions) > 1 + _SLACK:
        raise ValueError(f"the box {corners} lies outside the photo, which is {width:g} × {height:g}")
    x0, y0, x1, y1 = (min(max(fraction, 0.0), 1.0) for fraction in fractions)
    return x0, y0, x1, y1
