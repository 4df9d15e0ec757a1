"""`deixis ground` and `deixis describe`: one photo against sentences."""

from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from deixis.cli.options import Encoding, Index, Report, ReportFormat, is_absent_default
from deixis.cli.output.progress import Progress
from deixis.cli.output.terminal import counted, print_json, printable, say
from deixis.errors import DeixisError, UsageError
from deixis.query.language.limits import check_text

if TYPE_CHECKING:
    from deixis.query.engine import Engine

_PHOTO = "A photo or VIDEO#t=SECONDS, on disk or in s3://. It need not be indexed."


def ground(
    photo: Annotated[str | None, typer.Argument(help=_PHOTO, show_default=False)] = None,
    sentence: Annotated[str | None, typer.Argument(help="What it shows.", show_default=False)] = None,
    *,
    index: Index,
    requests: Annotated[
        str | None, typer.Option(metavar="FILE", help="Many at once: rows of id, path, sentence and phrases.")
    ] = None,
    out: Annotated[str | None, typer.Option(metavar="FILE", help="Where the requests' boxes go.")] = None,
    encoding: Encoding = None,
    output: ReportFormat = Report.TEXT,
    draw: Annotated[str | None, typer.Option(metavar="DIR", help="Also write a copy with the boxes.")] = None,
) -> None:
    """Find the box of each phrase of a sentence."""
    if requests and out and photo is None and draw is None:
        return _ground_list(requests, out, index, encoding)
    if photo is None or sentence is None or requests or out:
        raise UsageError("give a PHOTO and a SENTENCE, or else --requests FILE and --out FILE alone")
    from deixis.cli.output import drawing
    from deixis.indexer.sources.frames import read_named_picture, split_time

    check_text(sentence)
    copy = drawing.copy_path(draw, Path(split_time(photo)[0]).stem, [photo]) if draw else None
    found = _engine(index).ground(photo, sentence)
    if output is Report.JSON:
        print_json(asdict(found))
    elif not found.phrases:
        say("The sentence has no English phrase to find.")
    else:
        width = max(len(printable(phrase)) for phrase in found.phrases)
        for phrase, match in zip(found.phrases, found.matches, strict=True):
            box = f"{match.score:.2f}  {list(match.box)}" if match else "-"
            print(f"{printable(phrase):{width}}  {box}")
    if copy:
        drawing.draw_boxes(read_named_picture(photo, drawing.SIDE), filter(None, found.matches), copy)
        say(f"Wrote {copy}.")
    return None


def describe(
    photo: Annotated[str, typer.Argument(help=_PHOTO, show_default=False)],
    sentences: Annotated[
        list[str],
        typer.Argument(help="A list's file (.txt, .csv, .tsv, .jsonl, .parquet), or two sentences or more."),
    ],
    index: Index,
    k: Annotated[int | None, typer.Option("-k", min=1, help="The most to show.", show_default="all")] = None,
    encoding: Encoding = None,
    output: ReportFormat = Report.TEXT,
) -> None:
    """Rank sentences by how well they describe a photo."""
    from deixis.query.lists.row_reader import read_rows
    from deixis.query.parse import parse_caption

    bad = 0
    if len(sentences) == 1 and (" " not in sentences[0] or Path(sentences[0]).suffix[1:].isalnum()):
        path = sentences.pop()
        for row in read_rows(path, "sentence", "query", "text", "caption", encoding=encoding):
            try:
                sentences.append(parse_caption(row.text("sentence")).text)
            except DeixisError as error:
                say(str(row.error(error)))
                bad += 1
    ranked = _engine(index).describe(photo, sentences)[:k]
    if output is Report.JSON:
        print_json(
            [{"rank": rank, "sentence": text, "score": score} for rank, (text, score) in enumerate(ranked, 1)]
        )
    else:
        for text, score in ranked:
            print(f"{score:.3f}  {printable(text)}")
    raise typer.Exit(1 if bad else 0)


def _engine(index: Path) -> "Engine":
    from deixis.query.engine import Engine

    return Engine([] if is_absent_default(index) else index)


def _ground_list(requests: str, out: str, index: Path, encoding: str | None) -> None:
    from deixis.query.lists.row_reader import read_rows
    from deixis.query.lists.table_writer import write_rows

    done = bad = 0
    columns = {"id": str, "boxes": [[float]], "phrases": [str], "scores": [float], "error": str}
    with (
        write_rows(out, columns, "a table of boxes", requests) as write,
        Progress("Grounding", "sentences") as progress,
    ):
        engine = _engine(index)
        for row in read_rows(requests, "sentence", encoding=encoding):
            try:
                phrases = None if row.fields.get("phrases") in (None, "") else row.texts("phrases")
                found = engine.ground(row.text("path"), row.text("sentence"), phrases)
                boxes, scores = ([m and getattr(m, name) for m in found.matches] for name in ("box", "score"))
                write({"id": row.id, "boxes": boxes, "phrases": found.phrases, "scores": scores})
                done += 1
            except DeixisError as error:
                say(message := str(row.error(error)))
                write({"id": row.id, "boxes": [], "error": message})
                bad += 1
            progress(done + bad)
        if not done + bad:
            raise UsageError(f"{requests} holds no requests")
    say(f"Grounded {counted(done, 'sentence')}, in {out}." + f" {counted(bad, 'line')} failed." * bool(bad))
    raise typer.Exit(1 if bad else 0)
