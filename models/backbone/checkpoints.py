"""Which pretrained models an index is made with, and where their files come from."""

import hashlib
import json
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from deixis.errors import DeixisError
from deixis.models.backbone.download import download
from deixis.models.backbone.owl_family import MODEL_TYPES

# The version of all the steps between a checkpoint and a stored record: resizing, the nouns that choose
# regions, the projection and the packing. Any change to those takes a new number.
RECIPE = 1

_FILES = ["*.json", "*.txt", "*.model", "*.safetensors"]


@dataclass(frozen=True)
class Checkpoint:
    """A pretrained model. Two are equal if their weights are, so a model may be renamed or copied."""

    name: str = field(compare=False)  # on Hugging Face, or an absolute folder
    revision: str | None = field(compare=False)  # None for a folder
    digest: str  # SHA-256 of the weight files, in name order

    @classmethod
    def find(cls, name: str, families: tuple[str, ...]) -> "Checkpoint":
        """Return the model of this name or folder, whose `model_type` must be one of `families`."""
        local = Path(name).expanduser()
        folder = local.resolve() if local.is_dir() else download(name, None, ["config.json"])
        try:
            family = json.loads((folder / "config.json").read_bytes()).get("model_type")
        except (OSError, ValueError) as error:
            raise DeixisError(f"cannot load the model {name}: {error}") from error
        if family not in families:
            raise DeixisError(f"cannot use {name}: its type is {family}, not {' or '.join(families)}")
        if local.is_dir():
            return cls(str(folder), None, _digest(folder))
        return cls(name, folder.name, _digest(download(name, folder.name, _FILES)))

    def folder(self) -> Path:
        """Return the folder of the model's files, which are downloaded if need be."""
        if self.revision:
            return download(self.name, self.revision, _FILES)
        if _digest(Path(self.name)) != self.digest:
            raise DeixisError(f"the weights in {self.name} have changed since the index was made")
        return Path(self.name)


DETECTOR = Checkpoint(
    "google/owlvit-base-patch32",
    "cbc355fb364588351c5d51c7f74465e8e7ec6f72",
    "4dbe0399f0b7d7c8dddf1535a98769cc30743bebc877aea681998c8d984ce52b",
)
SCENE = Checkpoint(
    "google/siglip2-base-patch16-224",
    "75de2d55ec2d0b4efc50b3e9ad70dba96a7b2fa2",
    "612923381c76ec5a9bed335d1c48827e3f2e506ac31b044b63b2031fadee6a0b",
)


@dataclass(frozen=True)
class Backbones:
    """The detector and the whole-photo model. Features can be compared only between equal backbones."""

    detector: Checkpoint = DETECTOR
    scene: Checkpoint = SCENE
    recipe: int = RECIPE

    @classmethod
    def choose(cls, detector: str | None = None, scene: str | None = None) -> "Backbones":
        """Return the backbones with these names or folders. None chooses the default model."""
        return cls(
            _chosen(detector, DETECTOR, MODEL_TYPES),
            _chosen(scene, SCENE, ("siglip",)),
        )

    @classmethod
    def from_json(cls, data: dict[str, Any]) -> "Backbones":
        if data["recipe"] != RECIPE:
            raise DeixisError("the index holds features of a newer kind. Upgrade Deixis.")
        return cls(Checkpoint(**data["detector"]), Checkpoint(**data["scene"]))

    def to_json(self) -> dict[str, Any]:
        return asdict(self)

    @property
    def key(self) -> str:
        """A short name that equal backbones share."""
        return f"{self.detector.digest[:12]}-{self.scene.digest[:12]}-{self.recipe}"

    def __str__(self) -> str:
        return f"{self.detector.name} and {self.scene.name}"


def _chosen(name: str | None, default: Checkpoint, families: tuple[str, ...]) -> Checkpoint:
    return default if name in (None, default.name) else Checkpoint.find(str(name), families)


def _digest(folder: Path) -> str:
    files = sorted(folder.glob("*.safetensors"))
    if not files:
        raise DeixisError(f"cannot load the model in {folder}: there is no .safetensors file")
    digest = hashlib.sha256()
    for path in files:
        with path.open("rb") as file:
            hashlib.file_digest(file, lambda: digest)
    return digest.hexdigest()
