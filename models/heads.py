"""The trained models that sit on the stored regions, and the one file that holds them."""

import hashlib
import json
import os
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any
from zipfile import BadZipFile

import numpy as np
from numpy.typing import NDArray

from deixis.drafts import replacing
from deixis.errors import DeixisError
from deixis.models.backbone.checkpoints import Backbones
from deixis.models.packing import pack_categories
from deixis.models.record import Records
from deixis.models.regions import Regions

if TYPE_CHECKING:
    from deixis.models.exports.runtime import Network

SHIPPED = Path(__file__).parent / "weights" / "heads.npz"

VERSIONS = {"templates": 1, "compatibility": 1, "fragments": 1, "pin": 2, "irn": 2, "prn": 2, "fusion": 2}
"""The version of each model's inputs. A model of another version is unused until it is trained again."""

_FOR_ANY_BACKBONE = ("templates",)
_TRAINED_TOGETHER = ("pin", "irn", "prn", "fusion")
# The start of the SHA-256 of an array of each model that an earlier release shipped.
_ONCE_SHIPPED = {
    "7f29760d82ede376",
    "da4325b84b3e961c",
    "7342b698eda30d9e",
    "148a11fa1ee203b3",
    "660b440debae9b11",
    "f2b6fbf7021140a6",
    "2a87acbcf03126aa",
}
_CHUNK = 256


@dataclass(frozen=True)
class Heads:
    """Arrays named `model/part`, where an exported network is an array of bytes. Any model may be absent."""

    backbones: str  # the key of the backbones that they were trained on
    arrays: Mapping[str, NDArray[Any]] = field(default_factory=dict, repr=False)
    outdated: tuple[str, ...] = ()  # the models of their file that need training again

    @classmethod
    def choose(
        cls, choice: "HeadsChoice", index: str | os.PathLike[str] | None, backbones: Backbones
    ) -> "Heads":
        """Return the heads that `choice` names. If it is None, return those that `chosen_for` finds."""
        choice = cls.chosen_for(index) if choice is None else choice
        if not isinstance(choice, Heads):
            return cls(backbones.key) if choice == "none" else cls.load(Path(choice), backbones)
        if choice.backbones != backbones.key:
            raise DeixisError(f"these heads were trained on other models than the index's, {backbones}")
        return choice

    @classmethod
    def for_index(cls, folder: str | os.PathLike[str], backbones: Backbones) -> "Heads":
        return cls.choose(None, folder, backbones)

    @classmethod
    def default(cls, backbones: Backbones) -> "Heads":
        return cls.choose(None, None, backbones)

    @classmethod
    def chosen_for(cls, index: str | os.PathLike[str] | None) -> str | Path:
        """Return the index's own file, else DEIXIS_HEADS, else the shipped file.

        DEIXIS_HEADS=none overrides the index's file too.
        """
        named = os.environ.get("DEIXIS_HEADS")
        if index is not None and named != "none" and cls.path_in(index).exists():
            return cls.path_in(index)
        return named or SHIPPED

    @classmethod
    def load(cls, path: Path, backbones: Backbones) -> "Heads":
        """Read a file. Of heads that were trained on other backbones, only the templates are kept.

        Outdated models are replaced by the shipped ones only if the file already holds shipped weights. An
        owner who trained every model may have done so to avoid the shipped weights' licence terms.
        """
        try:
            with np.load(path) as file:
                fits, versions = (
                    str(file["backbones"]) == backbones.key,
                    json.loads(str(file.get("versions", {}))),
                )
                names = [name for name in file if "/" in name and (fits or _model(name) in _FOR_ANY_BACKBONE)]
                arrays = {name: file[name] for name in names}
        except (OSError, ValueError, KeyError, EOFError, BadZipFile) as error:
            raise DeixisError(f"cannot read the heads in {path}: {error}") from error
        found = cls(backbones.key, arrays)
        outdated = [
            model for model in VERSIONS if model in found and versions.get(model, 1) != VERSIONS[model]
        ]
        heads = found.without(*outdated)
        if outdated and any(_digest(array) in _ONCE_SHIPPED for array in arrays.values()):
            shipped = cls.load(SHIPPED, backbones)
            for model in _TRAINED_TOGETHER:
                heads = heads.with_model(model, shipped.parts(model))
        return replace(heads, outdated=tuple(outdated))

    @staticmethod
    def path_in(index: str | os.PathLike[str]) -> Path:
        return Path(index) / "heads" / "heads.npz"

    def save(self, path: Path) -> None:
        """Write the heads to `path` atomically, so that after a crash it holds the old heads or the new."""
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            with replacing(path) as file:
                np.savez(
                    file,
                    allow_pickle=False,
                    backbones=self.backbones,
                    versions=json.dumps(VERSIONS),
                    **self.arrays,
                )
        except OSError as error:
            raise DeixisError(f"cannot write the heads to {path}: {error.strerror}") from error

    def __contains__(self, model: str) -> bool:
        return any(_model(name) == model for name in self.arrays)

    def __reduce__(self) -> tuple[type, tuple[object, ...]]:
        return Heads, (self.backbones, self.arrays, self.outdated)  # loaded networks do not pickle

    def parts(self, model: str) -> dict[str, NDArray[Any]]:
        return {name.partition("/")[2]: part for name, part in self.arrays.items() if _model(name) == model}

    def with_model(self, model: str, parts: Mapping[str, NDArray[Any]]) -> "Heads":
        named = {f"{model}/{name}": part for name, part in parts.items()}
        return Heads(self.backbones, {**self.without(model).arrays, **named})

    def without(self, *models: str) -> "Heads":
        return Heads(self.backbones, {n: part for n, part in self.arrays.items() if _model(n) not in models})

    def network(self, name: str) -> "Network":
        from deixis.models.exports.runtime import Network

        if name not in self._networks:
            self._networks[name] = Network(self.arrays[name].tobytes())
        return self._networks[name]

    @cached_property
    def _networks(self) -> dict[str, "Network"]:
        return {}

    @cached_property
    def version(self) -> str:
        """A digest of PIN's classifier, which is the one head whose output an index stores."""
        classifier = self.arrays.get("pin/classifier")
        return "none" if classifier is None else _digest(classifier)

    def categorise(self, records: Records) -> None:
        """Fill in the regions' phrase-category scores (PIN's first stage) from their vectors."""
        if "pin" not in self:
            records["categories"] = 0
            return
        for start in range(0, len(records), _CHUNK):
            regions = Regions(records[start : start + _CHUNK])
            [logits] = self.network("pin/classifier")(regions.vectors, regions.boxes)
            regions.records["categories"] = pack_categories(logits)


type HeadsChoice = Heads | str | os.PathLike[str] | None
"""Loaded heads, the path of a file of them, "none" for no trained model, or None for the usual ones."""


def _digest(array: NDArray[Any]) -> str:
    return hashlib.sha256(array.tobytes()).hexdigest()[:16]


def _model(name: str) -> str:
    return name.partition("/")[0]
