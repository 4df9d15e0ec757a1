"""Runs the benchmarks, each in a process of its own so that none inherits another's memory or caches."""

import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Annotated

import typer

from .report import Quick, Work

ALL = (
    *("parser", "quality", "grounding", "sketches", "annotation", "teaching", "ablation"),
    *("indexing", "driver", "dispatch", "faults", "video"),
    *("search", "recall", "filters", "commands", "lists", "list_speed", "duplicates"),
    *("serving", "browsing", "interfaces"),
)


def run(
    names: Annotated[list[str] | None, typer.Argument(help=", ".join(ALL), show_default="all")] = None,
    quick: Quick = False,
    work: Work = None,
) -> None:
    """Print each benchmark's figures as a Markdown table."""
    failed = False
    with tempfile.TemporaryDirectory(prefix="deixis-benchmarks-") as temporary:
        options = ["--work", str(work or Path(temporary)), *["--quick"] * quick]
        for name in names or ALL:
            print(f"\n| {name} | Measured | Target |\n|---|---|---|", flush=True)
            failed |= subprocess.call([sys.executable, "-m", f"benchmarks.{name}", *options]) != 0
    raise typer.Exit(failed)


typer.run(run)
