"""Options that several commands share, as types: `def search(index: Index, k: K = 10)`."""

import os
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer
from platformdirs import user_data_path


class Report(StrEnum):
    TEXT = "text"
    JSON = "json"


def default_index() -> Path:
    return Path(os.environ.get("DEIXIS_INDEX") or user_data_path("deixis") / "index").expanduser()


def is_absent_default(index: Path) -> bool:
    """Return whether this is the default index and it does not exist, which some commands allow."""
    from deixis.indexer.store.writer import exists

    return index == default_index() and not exists(index)


_WHERE = "$DEIXIS_INDEX, else your data folder"

Index = Annotated[
    Path,
    typer.Option(
        "--index",
        metavar="DIR",
        help="The index's folder.",
        default_factory=default_index,
        show_default=_WHERE,
    ),
]
Indexes = Annotated[
    list[Path],
    typer.Option(
        "--index",
        metavar="DIR",
        help="The index's folder. Repeat it to search several as one.",
        default_factory=lambda: [default_index()],
        show_default=_WHERE,
    ),
]
K = Annotated[int, typer.Option("-k", min=1, help="The most hits to return.")]
All = Annotated[
    bool,
    typer.Option("--all", help="Every hit that passes the cut-off, in place of -k. It scores every photo."),
]
MinScore = Annotated[
    float | None,
    typer.Option(
        "--min-score",
        min=0,
        max=1,
        help="Drop hits that score less; 0 gives the plain ranking.",
        show_default="plausible hits only",
    ),
]
Workers = Annotated[
    int | None,
    typer.Option("--workers", min=1, help="The most workers, and cores, to use.", show_default="all"),
]
Address = Annotated[
    str | None,
    typer.Option(
        "--address", metavar="HOST:PORT", help="Run on this Ray cluster.", show_default="this machine"
    ),
]
Detector = Annotated[
    str | None,
    typer.Option("--detector", metavar="NAME|DIR", help="An OWL-ViT or OWLv2 checkpoint, for a new index."),
]
SceneModel = Annotated[
    str | None,
    typer.Option("--scene-model", metavar="NAME|DIR", help="A SigLIP checkpoint, for a new index."),
]
Encoding = Annotated[
    str | None,
    typer.Option(
        "--encoding",
        metavar="NAME",
        help="The list's text encoding, such as cp1252.",
        show_default="detected",
    ),
]
ReportFormat = Annotated[Report, typer.Option("--format", help="For people, or for programs.")]
