"""Writes annotations as one COCO detection file, with a score on each annotation."""

import json
import shutil
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from itertools import count
from typing import BinaryIO

from deixis.indexer.outputs import OutputKind, check_output
from deixis.indexer.sources.locations import writing
from deixis.query.annotation.instances import AnnotatedPhoto

# A tool that saves the file again changes this layout, so a corrected file does not pass for an output.
_FIRST_LINE = b'{"info": {"description": "Model-labelled by Deixis"}, "licenses": [],\n'
_KIND = OutputKind("a COCO file", lambda file: file.read(len(_FIRST_LINE)) == _FIRST_LINE)


@contextmanager
def write_coco(path: str, names: Sequence[str]) -> Iterator[Callable[[AnnotatedPhoto], None]]:
    """Yield a function that writes one photo. The file appears whole, or not at all. Ids count from 1."""
    check_output(path, _KIND)
    categories = {name: number for number, name in enumerate(names, 1)}
    image_ids, annotation_ids = count(1), count(1)

    def write(photo: AnnotatedPhoto) -> None:
        image = next(image_ids)
        size = {"width": photo.width, "height": photo.height}
        _append(file, {"id": image, "file_name": photo.path, **size, "sha256": photo.id})
        for instance in photo.instances:
            x0, y0, x1, y1 = instance.box
            width, height = round(x1 - x0, 1), round(y1 - y0, 1)
            annotation = {
                "id": next(annotation_ids),
                "image_id": image,
                "category_id": categories[instance.name],
                "bbox": [x0, y0, width, height],
                "area": round(width * height, 2),
                "iscrowd": 0,
                "score": instance.score,
            }
            _append(annotations, annotation)

    # The annotations wait on disk until the list of images has ended.
    with writing(path) as file, tempfile.TemporaryFile() as annotations:
        file.write(_FIRST_LINE + b'"categories": [')
        for name, number in categories.items():
            _append(file, {"id": number, "name": name, "supercategory": ""})
        file.write(b'],\n"images": [')
        yield write
        file.write(b'],\n"annotations": [')
        annotations.seek(0)
        shutil.copyfileobj(annotations, file)
        file.write(b"]}\n")


def _append(file: BinaryIO, item: dict[str, object]) -> None:
    """Add a line to the JSON list that is being written, whose first item has the id 1."""
    file.write((b"\n" if item["id"] == 1 else b",\n") + json.dumps(item).encode())
