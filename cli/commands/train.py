"""`deixis train`, `untrain` and `eval`."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from deixis.cli.options import Encoding, Index, Indexes, Report, ReportFormat, is_absent_default
from deixis.cli.output.progress import Progress
from deixis.cli.output.terminal import print_json, printable, say
from deixis.errors import UsageError

_JUDGED = "Judged queries: rows of `query` and `relevant`, the names of the photos that answer it."


class Model(StrEnum):
    ALL = "all"
    TEMPLATES = "templates"
    PIN = "pin"
    IRN = "irn"
    PRN = "prn"
    WPIN = "wpin"
    FRAGMENTS = "fragments"
    COMPATIBILITY = "compatibility"
    FUSION = "fusion"
    PARSER = "parser"


def train(
    model: Annotated[
        Model, typer.Argument(case_sensitive=False, help="`all` is every head that the data allows.")
    ],
    data: Annotated[
        list[Path],
        typer.Argument(help="Labels: JSON lines, COCO's annotation files, or a Flickr30k Entities folder."),
    ],
    index: Index,
    out: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE", dir_okay=False, help="Write the heads here, and leave the index as it is."
        ),
    ] = None,
    queries: Annotated[
        list[Path] | None, typer.Option(metavar="FILE", help=f"{_JUDGED} May be repeated.")
    ] = None,
    encoding: Encoding = None,
    photos: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="Where the photos are.", show_default="beside the labels"),
    ] = None,
    seed: Annotated[int, typer.Option(min=0, help="The same seed and data give the same heads.")] = 0,
) -> None:
    """Fit a model to your own labels. An index takes it only if it is no worse than the one in use."""
    absent = is_absent_default(index)
    if out is None and (absent or model is Model.PARSER):
        raise UsageError("give --out FILE" if model is Model.PARSER else "give --index DIR, or --out FILE")
    with Progress("Training", "steps") as progress:
        if out and model is Model.PARSER:
            from deixis.training.tagger import train_tagger

            train_tagger(data, out, seed=seed, progress=progress)
            trained = [model.value]
        else:
            from deixis.training import train as training

            trained = training.train(
                model.value,
                data,
                index=None if absent else index,
                out=out,
                queries=queries,
                encoding=encoding,
                photos=photos,
                seed=seed,
                progress=progress.stage,
                notify=say,
            )
    say(
        f"Trained {', '.join(trained)}. "
        + (f"Wrote {out}." if out else f"The index in {index} now uses them; `deixis untrain` goes back.")
    )


def untrain(index: Index) -> None:
    """Go back to the heads that the index had before its last training. No file of heads is deleted."""
    from deixis.indexer.store.reader import Store
    from deixis.indexer.upkeep.own_heads import heads_in_use, revert_heads

    store = Store.open(index)
    revert_heads(store.folder)
    say(f"The heads in use are {heads_in_use(store)}.")


def evaluate(
    queries: Annotated[str, typer.Argument(help=_JUDGED)],
    indexes: Indexes,
    encoding: Encoding = None,
    output: ReportFormat = Report.TEXT,
) -> None:
    """Measure the search on your own judged queries: mAP, Recall@k and mean rank."""
    from deixis.query.engine import Engine
    from deixis.training.data.judgements import read_judged
    from deixis.training.evaluation import evaluate

    judged = read_judged(queries, encoding)
    engine = Engine(indexes)
    with Progress("Searching", "queries") as progress:
        kinds = evaluate(engine, judged, progress)
    if engine.notice:
        say(engine.notice)
    if output is Report.JSON:
        return print_json(kinds)
    names = list(dict.fromkeys(name for measures in kinds.values() for name in measures))
    width = max(len(printable(kind)) for kind in ("kind", *kinds))
    print("kind".ljust(width), *(name.rjust(7) for name in names), sep="  ")
    for kind, measures in kinds.items():
        cells = (str(measures.get(name, "-")).rjust(max(7, len(name))) for name in names)
        print(printable(kind).ljust(width), *cells, sep="  ")
    return None
