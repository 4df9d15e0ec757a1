"""`deixis teach`."""

import shlex
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from deixis.cli.options import Encoding, Index, Report, ReportFormat
from deixis.cli.output.terminal import counted, print_json, printable, say
from deixis.errors import UsageError

if TYPE_CHECKING:
    from deixis.query.teaching.lexicon import TaughtWord

_EXAMPLES = (
    "A .jsonl, .csv or .parquet list of path, time (in a video), box (in pixels; optional) "
    "and right (true or false)."
)


def teach(
    name: Annotated[str | None, typer.Argument(metavar="NAME", help="The word, in the singular.")] = None,
    *,
    examples: Annotated[str | None, typer.Option(metavar="FILE", help=_EXAMPLES)] = None,
    replace: Annotated[bool, typer.Option("--replace", help="Drop the word's earlier examples.")] = False,
    forget: Annotated[bool, typer.Option("--forget", help="Delete the word and its examples.")] = False,
    listing: Annotated[bool, typer.Option("--list", help="Show the words that have been taught.")] = False,
    index: Index,
    encoding: Encoding = None,
    output: ReportFormat = Report.TEXT,
) -> None:
    """Learn a word from a few examples, or improve it with more. It then works like any noun."""
    from deixis.query.teaching import teacher

    if listing and name is None and not (examples or forget or replace):
        _list(index, output)
    elif name is not None and forget and not (examples or listing or replace):
        teacher.forget(name, index)
        say(f"Forgot {name!r}.")
    elif name is not None and examples and not (forget or listing):
        word = teacher.teach(name, examples, index, replace=replace, encoding=encoding)
        if output is Report.JSON:
            print_json(vars(word))
        else:
            print(f"Learned {_described(word)}")
        if teacher.is_english(name):
            say(
                f"{name!r} is already English. In this index it now means what the examples show, "
                f"until `deixis teach {shlex.quote(name)} --forget` undoes that."
            )
    else:
        raise UsageError("give NAME --examples FILE to teach a word, NAME --forget to delete it, or --list")


def _list(index: Path, output: Report) -> None:
    from deixis.query.teaching.teacher import taught_words

    words = taught_words(index)
    if output is Report.JSON:
        print_json([vars(word) for word in words])
    elif words:
        print(*map(_described, words), sep="\n")
    else:
        say("No word has been taught. `deixis teach NAME --examples FILE` teaches one.")


def _described(word: "TaughtWord") -> str:
    examples = f"{counted(word.right, 'right example')} and {word.wrong:,} wrong"
    return printable(f"{word.name}: {examples}. The nearest common noun is {word.resembles!r}.")
