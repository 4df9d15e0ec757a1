"""`deixis backup`, `prepare`, `relocate` and `remove`."""

from pathlib import Path
from typing import Annotated

import typer

from deixis.cli.options import Detector, Index, SceneModel
from deixis.cli.output.progress import Progress
from deixis.cli.output.terminal import counted, photos_and_videos, photos_or_videos, printable, say


def backup(
    destination: Annotated[Path, typer.Argument(metavar="DIR", help="A new or empty folder.")], index: Index
) -> None:
    """Copy the index consistently, even while it is being written. The copy is an index too."""
    from deixis.indexer.upkeep.backup import backup

    with Progress("Backing up") as progress:
        progress(0)
        copy = backup(index, destination, progress)
    print(printable(f"Copied {photos_and_videos(*copy.media_counts())} to {copy.folder}."))


def prepare(detector: Detector = None, scene_model: SceneModel = None) -> None:
    """Fetch and prepare the models now, so that everything works with no network. Prints their folder.

    For a machine that never has a network, run this on another and copy that folder to the same place
    there, or under $DEIXIS_CACHE. To index on a GPU, copy Hugging Face's cache ($HF_HOME) too.
    """
    from deixis.models.backbone.checkpoints import Backbones
    from deixis.models.exports.cache import prepare

    backbones = Backbones.choose(detector, scene_model)
    with Progress("Preparing the models") as progress:
        progress(0)
        folder = prepare(backbones)
    say(f"Ready: {backbones}.")
    print(folder)


def relocate(
    old: Annotated[str, typer.Argument(help="Where the folder was when it was indexed.")],
    new: Annotated[str, typer.Argument(help="Where it is now: a folder or an s3:// prefix.")],
    index: Index,
) -> None:
    """Tell the index that a folder has moved. No photo is read."""
    from deixis.indexer.upkeep import source_folders

    print(printable(f"Relocated {counted(source_folders.relocate(index, old, new), 'file')} to {new}."))


def remove(
    source: Annotated[str, typer.Argument(help="A folder, a file or an s3:// prefix.")],
    index: Index,
    prune: Annotated[
        bool, typer.Option("--prune", help="Also erase the names and features of all photos that have left.")
    ] = False,
) -> None:
    """Take a source, or part of one, out of the results and of later runs. The photos are not touched."""
    from deixis.indexer.store.reader import Store
    from deixis.indexer.upkeep import source_folders

    any_videos = len(Store.open(index).videos().moments) > 0
    with Progress("Erasing" if prune else "Publishing") as progress:
        files, pruned = source_folders.remove(index, source, prune, progress)
    features = (
        f"Dropped the features of {photos_or_videos(pruned, any_videos)}."
        if prune
        else "The features are kept."
    )
    print(f"Removed {counted(files, 'file')} from the results. {features}")
