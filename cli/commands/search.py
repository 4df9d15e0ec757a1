"""`deixis search`."""

from collections.abc import Sequence
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from deixis.cli.commands import index
from deixis.cli.options import Folder, Indexes, K, MinScore, Since, Until
from deixis.cli.output import results
from deixis.cli.output.terminal import counted, say
from deixis.cli.query_options import Arrangement, Boxes, Like, Sketch, Text, read_question
from deixis.errors import UsageError
from deixis.indexer.store.filters import Filters
from deixis.query.hit import Hit
from deixis.query.language.limits import check_k

if TYPE_CHECKING:
    from deixis.query.engine import Engine

_OUTPUT = "Output"


class Format(StrEnum):
    TABLE = "table"
    JSONL = "jsonl"
    PATHS = "paths"


Photos = Annotated[
    list[str] | None,
    typer.Option(metavar="SOURCE", help="Index this folder, file or s3:// prefix first. May be repeated."),
]
Output = Annotated[
    Format, typer.Option("--format", help="For people, or for programs.", rich_help_panel=_OUTPUT)
]
Null = Annotated[
    bool, typer.Option("-0", "--null", help="Paths that end in NUL, for xargs -0.", rich_help_panel=_OUTPUT)
]
Explain = Annotated[
    bool,
    typer.Option(
        "--explain", help="Show each part's share of the score, and its regions.", rich_help_panel=_OUTPUT
    ),
]
Html = Annotated[
    str | None,
    typer.Option(metavar="FILE", help="Also write a self-contained contact sheet.", rich_help_panel=_OUTPUT),
]
Draw = Annotated[
    Path | None,
    typer.Option(
        metavar="DIR", file_okay=False, help="Also write copies with boxes.", rich_help_panel=_OUTPUT
    ),
]


def search(
    text: Text = None,
    *,
    indexes: Indexes,
    photos: Photos = None,
    k: K = 10,
    min_score: MinScore = None,
    folder: Folder = None,
    since: Since = None,
    until: Until = None,
    sketch: Sketch = None,
    like: Like = None,
    arrangement: Arrangement = None,
    boxes: Boxes = None,
    output: Output = Format.TABLE,
    null: Null = False,
    explain: Explain = False,
    html: Html = None,
    draw: Draw = None,
) -> None:
    """Find photos by what is where."""
    check_k(k)
    filters = Filters(folder, since, until)
    question = read_question(text, sketch, like, arrangement, boxes or ())
    if null and output is Format.JSONL:
        raise UsageError("-0 prints paths, so it cannot go with --format jsonl")
    if explain and (null or output is Format.PATHS):
        raise UsageError("--explain needs --format table or jsonl")
    if photos:
        summary = index.run(photos, indexes[0])
        for line in (*index.summary_lines(summary), *index.warnings(summary)):
            say(line)

    from deixis.query.engine import Engine

    engine = Engine(indexes)
    query = question(engine)
    hits = engine.search(query, k, min_score, filters, explain)
    if engine.notice:
        say(engine.notice)
    if not hits:
        say(f"Nothing found. {_hint(engine, filters)}")
    elif null or output is Format.PATHS:
        results.print_paths(hits, null)
    elif output is Format.JSONL:
        results.print_json_lines(hits, explain)
    else:
        results.print_table(hits, explain)
    if html:
        from deixis.cli.output.contact_sheet import write_sheet

        write_sheet(html, query, hits)
        say(f"Wrote {html}.")
    if draw and hits:
        _draw(hits, draw)


def _hint(engine: "Engine", filters: Filters) -> str:
    if not any(store.count() for store in engine.stores):
        return "The index has no photos: add some with `deixis index FOLDER`."
    if any(store.matching(filters).any() for store in engine.stores):
        return "--min-score 0 shows the closest photos."
    undated = " One with no capture date fails any date." if filters.since or filters.until else ""
    return f"No photo passes the filters.{undated}"


def _draw(hits: Sequence[Hit], folder: Path) -> None:
    from deixis.cli.output.drawing import draw_hit
    from deixis.cli.output.pictures import OfflineError

    drawn = 0
    for hit in hits:
        try:
            draw_hit(hit, folder)
            drawn += 1
        except OfflineError as error:
            say(f"Not drawn: {error}")
    say(f"Drew {counted(drawn, 'photo')} in {folder}.")
