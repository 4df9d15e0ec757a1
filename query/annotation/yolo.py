"""Writes annotations as a YOLO data set: a YAML file, with the folders `images` and `labels` beside it."""

import json
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path, PurePath
from tempfile import TemporaryDirectory

from deixis.errors import UsageError
from deixis.indexer.outputs import OutputKind, check_output
from deixis.indexer.sources import locations
from deixis.query.annotation.instances import AnnotatedPhoto

_FIRST_LINE = b"# Model-labelled by Deixis\n"
_KIND = OutputKind("a YOLO data set", lambda file: file.read(len(_FIRST_LINE)) == _FIRST_LINE)
_FOLDERS = ("images", "labels")
_STEM_LENGTH = 50  # characters, so that any name fits in 255 bytes


@contextmanager
def write_yolo(path: str, names: Sequence[str]) -> Iterator[Callable[[AnnotatedPhoto], None]]:
    """Yield a function that writes one photo. The folders appear once they are whole, and the file last.

    People correct label files in place, so folders that hold anything are never replaced.
    """
    folder = _checked_folder(path)
    classes = {name: number for number, name in enumerate(names)}

    def write(photo: AnnotatedPhoto) -> None:
        source = PurePath(photo.path)
        stem = f"{source.stem[:_STEM_LENGTH]}-{photo.id[:16]}"  # two folders may hold the same name
        image = Path(draft, "images", stem + source.suffix)
        if locations.is_local(photo.path):
            image.symlink_to(photo.path)
        else:
            image.write_bytes(locations.read_photo(photo.path))
        Path(draft, "labels", f"{stem}.txt").write_text("".join(_label_lines(photo, classes)))

    with locations.writing(path) as file, TemporaryDirectory(prefix=".deixis-", dir=folder) as draft:
        for name in _FOLDERS:
            Path(draft, name).mkdir()
        yield write
        listed = json.dumps(list(names), ensure_ascii=False)  # which is YAML too
        file.write(_FIRST_LINE + f"train: images\nval: images\nnames: {listed}\n".encode())
        for name in _FOLDERS:
            Path(draft, name).rename(folder / name)


def _checked_folder(path: str) -> Path:
    """Return the folder of the YAML file, which is made if need be, or raise if anything would be lost."""
    if not locations.is_local(path):
        raise UsageError(f"{path}: a YOLO data set links to its photos, so it must be written on a disk")
    folder = Path(path).parent
    with locations.reported(str(folder)):
        folder.mkdir(exist_ok=True)
        for taken in (folder / name for name in _FOLDERS):
            if taken.is_symlink() or taken.is_file() or (taken.exists() and any(taken.iterdir())):
                raise UsageError(
                    f"{taken} exists, so it is left as it is. Write the data set in a new folder, "
                    "or delete that one first."
                )
    check_output(path, _KIND)
    return folder


def _label_lines(photo: AnnotatedPhoto, classes: dict[str, int]) -> Iterator[str]:
    """Yield each instance's class, centre and size, in fractions of the frame."""
    for instance in photo.instances:
        x0, y0, x1, y1 = instance.box
        x, width = (x0 + x1) / 2 / photo.width, (x1 - x0) / photo.width
        y, height = (y0 + y1) / 2 / photo.height, (y1 - y0) / photo.height
        yield f"{classes[instance.name]} {x:.6f} {y:.6f} {width:.6f} {height:.6f}\n"
