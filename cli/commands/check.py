"""`deixis check`."""

from dataclasses import asdict
from typing import Annotated

import typer

from deixis.cli.options import Index, Report, ReportFormat
from deixis.cli.output.progress import Progress
from deixis.cli.output.terminal import counted, photos_and_videos, print_json, printable
from deixis.errors import DeixisError


def check(
    index: Index,
    repair: Annotated[
        bool, typer.Option("--repair", help="Drop damaged features, for `deixis index` to compute again.")
    ] = False,
    rebuild: Annotated[
        bool, typer.Option("--rebuild", help="Rebuild the FAISS files even if they are sound.")
    ] = False,
    report: ReportFormat = Report.TEXT,
) -> None:
    """Read the whole index to find damage, and rebuild the FAISS files if they need it."""
    import deixis.workers.check

    with Progress("Rebuilding") as progress:
        found = deixis.workers.check.check(index, repair, rebuild, progress)
    lines = [*(f"Damaged features: {path}" for path in found.corrupt), *found.faiss]
    if found.dropped:
        lines.append("Dropped those features. Run `deixis index` to compute them again.")
    if found.rebuilt:
        lines.append("Rebuilt the FAISS files.")
    sound = found.dropped or not found.corrupt
    if sound:
        lines.append(f"The index is sound: {photos_and_videos(found.photos, found.videos)}.")
    if report is Report.JSON:
        print_json(asdict(found))
    else:
        print(*map(printable, lines), sep="\n")
    if not sound:
        raise DeixisError(
            f"the features of {counted(len(found.corrupt), 'file')} are damaged. "
            "Run `deixis check --repair`, and then `deixis index`."
        )
