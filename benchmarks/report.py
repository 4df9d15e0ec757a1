"""What a benchmark yields, and the command line that they all share."""

import tempfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

import typer


@dataclass(frozen=True)
class Figure:
    name: str
    value: float
    unit: str = ""
    target: str = ""

    def __str__(self) -> str:
        value = f"{self.value:,.0f}" if abs(self.value) >= 1000 else f"{self.value:.3g}"
        return f"| {self.name} | {value} {self.unit}".rstrip() + f" | {self.target} |"


type Measure = Callable[[Path, bool], Iterator[Figure]]

Quick = Annotated[bool, typer.Option("--quick", help="Smaller sizes, to see that it runs.")]
Work = Annotated[Path | None, typer.Option(help="A folder on the disk to measure; it is left behind.")]


def report(measure: Measure, quick: Quick = False, work: Work = None) -> None:
    """Print the figures as the rows of a Markdown table, each as soon as it is known."""
    with tempfile.TemporaryDirectory(prefix="deixis-benchmark-") as temporary:
        folder = (work or Path(temporary)).absolute()
        folder.mkdir(parents=True, exist_ok=True)
        for figure in measure(folder, quick):
            print(figure, flush=True)


def main(measure: Measure) -> None:
    def command(quick: Quick = False, work: Work = None) -> None:
        report(measure, quick, work)

    typer.run(command)
