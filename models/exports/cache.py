"""The cache of exported models, and how it gets filled.

A backbone's folder has two parts, each of which appears whole or not at all: `text` holds the text towers
and what is fitted to word lists, and `image` the int8 image towers, which only indexing on a CPU needs.
"""

import json
import logging
import os
import shutil
import subprocess
import sys
from pathlib import Path

from platformdirs import user_cache_path

from deixis.errors import DeixisError
from deixis.models.backbone.checkpoints import RECIPE, Backbones

_EXPORT_VERSION = 3  # changes with the form of the exported files


def cache_folder() -> Path:
    return Path(os.environ.get("DEIXIS_CACHE") or user_cache_path("deixis")).expanduser().absolute()


def exports_folder(backbones: Backbones) -> Path:
    return cache_folder() / f"{backbones.key}.{_EXPORT_VERSION}"


def prepare(backbones: Backbones, image: bool = True) -> Path:
    """Return the folder of these backbones' exports, which are downloaded and made on first use."""
    if backbones.recipe != RECIPE:  # sent by a driver, to a node that would compute other features
        raise DeixisError("its Deixis is not the driver's. Install the same version on every node.")
    folder = exports_folder(backbones)
    parts = ["text", "image"] if image else ["text"]
    if all((folder / part).is_dir() for part in parts):
        return folder
    from filelock import FileLock

    logging.getLogger(__name__).info(
        "First use of %s: fetching them and exporting them to %s. This takes a minute or more, once.",
        backbones,
        folder,
    )
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with FileLock(folder / "lock"):
            for part in parts:
                if not (folder / part).is_dir():
                    _build(backbones, folder, part)
    except OSError as error:
        raise DeixisError(
            f"cannot write the models to {folder}: {error.strerror}. Set DEIXIS_CACHE to another folder."
        ) from error
    return folder


def _build(backbones: Backbones, folder: Path, part: str) -> None:
    draft = folder / f"{part}.draft"
    shutil.rmtree(draft, ignore_errors=True)
    draft.mkdir()
    folders = backbones.detector.folder(), backbones.scene.folder(), draft
    job = [part, backbones.scene.digest, *map(str, folders)]
    # In a child, so that the caller is left without PyTorch and its gigabytes.
    read_end, write_end = os.pipe()
    with os.fdopen(read_end) as pipe, os.fdopen(write_end, "w"):
        child = subprocess.run(
            [sys.executable, "-P", "-m", f"{__package__}.build", json.dumps(job)],
            env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)},
            stdin=pipe,
            capture_output=True,
            text=True,
            errors="replace",
        )
    if child.returncode:
        shutil.rmtree(draft, ignore_errors=True)
        cause = child.stderr.strip().rpartition("\n")[2] if child.returncode > 0 else "out of memory?"
        raise DeixisError(f"cannot load {backbones}: {cause}")
    for path in draft.iterdir():
        with path.open("rb") as file:
            os.fsync(file.fileno())
    draft.rename(folder / part)
