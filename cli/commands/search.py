"""`deixis search`."""

import sys
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import ExitStack, closing
from enum import StrEnum
from functools import partial
from itertools import chain, islice
from pathlib import PurePath
from typing import TYPE_CHECKING, Annotated

import typer

from deixis.cli.commands import index
from deixis.cli.commands.parse import reading_notes
from deixis.cli.filter_options import with_filter_options
from deixis.cli.hit_options import with_hit_options
from deixis.cli.options import All, Indexes, K, MinScore
from deixis.cli.output import results
from deixis.cli.output.progress import Progress
from deixis.cli.output.tags import unmet_tags
from deixis.cli.output.terminal import photos_and_videos, say
from deixis.cli.query_options import (
    Arrangement,
    Boxes,
    Like,
    QueryText,
    Sketch,
    Unlike,
    UnlikeBoxes,
    query_builder,
)
from deixis.errors import UsageError
from deixis.indexer.store.filters import Filters
from deixis.query.graph import Query
from deixis.query.hit import Hit
from deixis.query.language.limits import MAX_K, check_k
from deixis.query.options import HitOptions, Sort

if TYPE_CHECKING:
    from deixis.query.engine import Engine

_OUTPUT = "Output"


class HitFormat(StrEnum):
    TABLE = "table"
    JSONL = "jsonl"
    PATHS = "paths"


@with_filter_options
@with_hit_options
def search(
    text: QueryText = None,
    *,
    indexes: Indexes,
    photos: Annotated[
        list[str] | None,
        typer.Option(
            metavar="SOURCE", help="Index this folder, file or s3:// prefix first. May be repeated."
        ),
    ] = None,
    k: K = 10,
    every: All = False,
    min_score: MinScore = None,
    filters: Filters,
    options: HitOptions,
    sketch: Sketch = None,
    like: Like = None,
    arrangement: Arrangement = None,
    boxes: Boxes = None,
    unlike: Unlike = None,
    unlike_boxes: UnlikeBoxes = None,
    output: Annotated[
        HitFormat, typer.Option("--format", help="For people, or for programs.", rich_help_panel=_OUTPUT)
    ] = HitFormat.TABLE,
    null: Annotated[
        bool,
        typer.Option("-0", "--null", help="Paths that end in NUL, for xargs -0.", rich_help_panel=_OUTPUT),
    ] = False,
    explain: Annotated[
        bool,
        typer.Option(
            "--explain", help="Show each part's share of the score, and its regions.", rich_help_panel=_OUTPUT
        ),
    ] = False,
    html: Annotated[
        str | None,
        typer.Option(
            metavar="FILE", help="Also write a self-contained contact sheet.", rich_help_panel=_OUTPUT
        ),
    ] = None,
    draw: Annotated[
        str | None,
        typer.Option(metavar="DIR", help="Also write copies with boxes.", rich_help_panel=_OUTPUT),
    ] = None,
) -> None:
    """Find photos by what is where. With no query, list those that pass the filters."""
    check_k(k)
    like, unlike = like or [], unlike or []
    build_query = query_builder(text, sketch, like, arrangement, boxes or (), unlike, unlike_boxes or ())
    if null and output is HitFormat.JSONL:
        raise UsageError("-0 prints paths, so it cannot go with --format jsonl")
    if explain and (null or output is HitFormat.PATHS):
        raise UsageError("--explain needs --format table or jsonl")
    _check_outputs(html, draw, [*like, *unlike, arrangement, *(photos or ())])
    if photos:
        summary = index.run(photos, indexes[0])
        for line in (*index.summary_lines(summary), *index.warnings(summary)):
            say(line)

    from deixis.query.engine import Engine

    engine = Engine(indexes)
    query = build_query(engine)
    query = query and engine.read(query)
    for note in reading_notes(query) if query else ():
        say(note)
    if engine.notice:
        say(engine.notice)
    for_people = output is HitFormat.TABLE and not null

    def show(hits: Iterable[Hit], most: int) -> None:
        if for_people:
            results.print_table(hits, most, explain, dates=query is None or options.sort != Sort.SCORE)
        elif output is HitFormat.JSONL:
            results.print_json_lines(hits, explain)
        else:
            results.print_paths(hits, null)

    hits: list[Hit] = []
    if every:
        scan = partial(engine.search_all, query, min_score, filters, explain, **vars(options))
        with closing(_with_progress(scan)) as found:
            hits = list(islice(found, MAX_K + 1 if html or draw else 1))  # the rest are streamed
            if len(hits) > MAX_K:
                raise UsageError(
                    f"there are more than {MAX_K:,} hits, which is the limit of --html and --draw"
                )
            if hits:
                show(chain(hits, found), sum(store.count() for store in engine.stores))
    if not hits:
        answer = engine.answer(query, k, min_score, filters, explain, **vars(options))
        if hits := answer.hits:
            show(hits, len(hits))
        else:
            _say_nothing_found(engine, query, filters, answer.closest, explain, for_people)
        if answer.more:
            say(f"There are more than {k:,}. A larger -k, or --all, shows them.")
    if html:
        from deixis.cli.output.contact_sheet import write_sheet

        write_sheet(html, query or Query("Photos"), hits, engine.stores)
        say(f"Wrote {html}.")
    if draw and hits:
        _draw(engine, hits, draw, [*like, *unlike, arrangement])


def _with_progress(scan: Callable[..., Iterator[Hit]]) -> Generator[Hit]:
    """Yield a scan's hits. Its progress is shown until they start to appear on the same terminal."""
    progress, shown = Progress("Scanning"), True

    def report(stage: str, done: int, total: int) -> None:
        if shown:
            progress.stage(stage, done, total)

    with ExitStack() as bar:
        bar.enter_context(progress)
        for hit in scan(progress=report):
            if shown and sys.stdout.isatty():
                shown = False
                bar.close()
            yield hit


def _check_outputs(html: str | None, draw: str | None, photos: Sequence[str | None]) -> None:
    if html:
        from deixis.cli.output.contact_sheet import SHEET
        from deixis.indexer.outputs import check_output

        check_output(html, SHEET, {"photo": photos})
    if draw:
        from deixis.cli.output.drawing import check_folder

        check_folder(draw)


def _say_nothing_found(
    engine: "Engine",
    query: Query | None,
    filters: Filters,
    closest: Sequence[Hit],
    explain: bool,
    for_people: bool,
) -> None:
    """Say why there is no hit. It goes to standard error, so no program takes the closest for hits."""
    if closest and for_people:
        say("Nothing found: no photo passes the cut-off. These come closest, and --min-score 0 shows more.")
        results.print_table(closest, len(closest), explain, closest=True)
    elif closest:
        say("Nothing found: no photo passes the cut-off. --min-score 0 shows the closest.")
    elif not any(store.count() for store in engine.stores):
        say("Nothing found. The index has no photos: add some with `deixis index FOLDER`.")
    else:
        from deixis.indexer.browsing.catalogue import explain_no_match

        say(f"Nothing found. {explain_no_match(engine.stores, filters) or unmet_tags(query) or ''}".strip())


def _draw(engine: "Engine", hits: Sequence[Hit], folder: str, examples: Sequence[str | None]) -> None:
    from deixis.cli.output.drawing import SIDE, copy_path, draw_boxes
    from deixis.cli.output.originals import read_picture
    from deixis.cli.output.pictures import OfflineError

    def name(hit: Hit) -> str:
        return f"{hit.rank:03}-{PurePath(hit.path).stem}" + (
            "" if hit.time is None else f"-at-{hit.time:.1f}s"
        )

    drawn: list[bool] = []  # whether each is of a video
    # All are checked before any is written.
    targets = [copy_path(folder, name(hit), [hit.path, *examples]) for hit in hits]
    for hit, target in zip(hits, targets, strict=True):
        try:
            draw_boxes(read_picture(engine.stores, hit, SIDE), hit.matches, target)
            drawn.append(hit.time is not None)
        except OfflineError as error:
            say(f"Not drawn: {error}")
    say(f"Drew {photos_and_videos(drawn.count(False), drawn.count(True))} in {folder}.")
