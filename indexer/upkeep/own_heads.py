"""An index's own heads: installing new ones, going back to earlier ones, and saying which are in use.

No file of heads is ever deleted. Those that were replaced wait in `heads/earlier`, and those that were
undone in `heads/undone`, each under the next free number.
"""

import os
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

from deixis.drafts import replacing
from deixis.errors import DeixisError
from deixis.indexer.sources.locations import reported
from deixis.indexer.store.permissions import create_folder, inherit_permissions
from deixis.indexer.store.reader import Store
from deixis.models.heads import SHIPPED, Heads


@dataclass(frozen=True)
class HeadsInUse:
    origin: str  # "own", "shipped", "none", or the file that DEIXIS_HEADS names
    trained: str | None  # when the index's own were written, as an ISO time
    outdated: tuple[str, ...]  # the models that need training again

    def __str__(self) -> str:
        origins = {
            "own": f"the index's own, trained {self.trained}",
            "shipped": "the shipped ones",
            "none": "none",
        }
        return origins.get(self.origin, f"those in {self.origin}")


def heads_in_use(store: Store) -> HeadsInUse:
    choice, own = Heads.chosen_for(store.folder), Heads.path_in(store.folder)
    origin = {own: "own", SHIPPED: "shipped"}.get(Path(choice), os.fspath(choice))
    trained = (
        datetime.fromtimestamp(own.stat().st_mtime).isoformat(" ", "minutes") if origin == "own" else None
    )
    return HeadsInUse(origin, trained, Heads.for_index(store.folder, store.backbones).outdated)


def install_heads(index: Path, heads: Heads) -> None:
    """Make heads the index's own, for whoever may read the index and nobody else."""
    own = Heads.path_in(index)
    with reported(str(own)):
        create_folder(own.parent, index)
        if replaces := own.exists():
            _keep(index, "earlier")
        heads.save(own)
        if not replaces:
            inherit_permissions(own, index)


def revert_heads(index: Path) -> None:
    """Go back to the heads that the index had before its last training, which may be the default ones."""
    own = Heads.path_in(index)
    if not own.exists():
        raise DeixisError(f"the index in {index} has no heads of its own, so there is nothing to undo")
    with reported(str(own)):
        _keep(index, "undone")
        if earlier := sorted(own.with_name("earlier").glob("*.npz")):
            earlier[-1].replace(own)
        else:
            own.unlink()


def _keep(index: Path, name: str) -> None:
    """Copy the index's own heads into a folder beside them."""
    own = Heads.path_in(index)
    create_folder(folder := own.with_name(name), index)
    last = max((int(path.stem) for path in folder.glob("[0-9]" * 4 + ".npz")), default=0)
    with replacing(copy := folder / f"{last + 1:04}.npz", 0o600) as file:
        file.write(own.read_bytes())
    os.utime(copy, ns=(own.stat().st_atime_ns, own.stat().st_mtime_ns))
    inherit_permissions(copy, index)
