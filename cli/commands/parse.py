"""`deixis parse`: shows how a query is understood."""

import sys
from dataclasses import asdict
from enum import StrEnum
from io import TextIOWrapper
from typing import Annotated, cast

import typer
from rich.console import Console
from rich.table import Table

from deixis.cli.options import Indexes, is_absent_default
from deixis.cli.output.tags import tag_notes
from deixis.cli.output.terminal import print_json, printable
from deixis.query.graph import Count, Phrase, Query


class ParseFormat(StrEnum):
    TABLE = "table"
    JSON = "json"


def parse(
    query: Annotated[
        str, typer.Argument(help='English, or a form such as "(dog, left of, bicycle) & !car".')
    ],
    indexes: Indexes,
    output: Annotated[
        ParseFormat, typer.Option("--format", help="For people, or for programs.")
    ] = ParseFormat.TABLE,
) -> None:
    """Show how a query is understood, with the names, places and words that the index holds."""
    from deixis.indexer.store.reader import Store
    from deixis.query.archive.resolver import Resolver
    from deixis.query.parse import parse

    graph = Resolver([Store.open(index) for index in indexes if not is_absent_default(index)]).resolve(
        parse(query)
    )
    if output == ParseFormat.JSON:
        print_json(reading_json(graph))
    else:
        _print_tables(graph)


def reading_json(query: Query, boxes: bool = False) -> dict[str, object]:
    """Return the JSON form of a parsed query. `boxes` adds those that sketches and arrangements have."""
    from deixis.query.archive.dropped_words import dropped_words

    hidden = ("example", "learned") if boxes else ("example", "learned", "box")
    phrases = [{k: v for k, v in asdict(p).items() if k not in hidden} for p in query.phrases]
    whole = ("scene", "empty", "shape", "close_up", "corrections", "ignored")
    relations = [asdict(relation) for relation in query.relations]
    reading = {"phrases": phrases, "relations": relations, **{name: getattr(query, name) for name in whole}}
    others = [reading_json(other, boxes) for other in query.alternatives]
    tags = [asdict(tag) for tag in query.tags]
    words = {"dropped": dropped_words(query), "taught": _taught(query)}
    return reading | words | {"tags": tags, "alternatives": others}


def _taught(query: Query) -> list[str]:
    return sorted({word.name for phrase in query.phrases for word in phrase.learned if word.taught})


def reading_notes(query: Query) -> list[str]:
    """Return a line each for the tags, other readings, taught, corrected or ignored words, and framing."""
    where = "" if query.empty == "anywhere" else f" ({query.empty})"
    notes = {
        "Taught": _taught(query),
        "Corrected": [f"{typed} to {searched}" for typed, searched in query.corrections],
        "Ignored": [f'"{words}"' for words in query.ignored],
        "Framing": [query.shape, "close-up" * query.close_up, query.empty and f"empty space{where}"],
    }
    lines = [f"{label}: {', '.join(filter(None, parts))}" for label, parts in notes.items() if any(parts)]
    return [*tag_notes(query), *lines]


def _print_tables(query: Query) -> None:
    cast(TextIOWrapper, sys.stdout).reconfigure(errors="backslashreplace")  # not every terminal has UTF-8
    console = Console(markup=False, emoji=False, highlight=False)
    phrases = Table("#", "Phrase", "Looks for", "Conditions", box=None, pad_edge=False)
    for number, phrase in enumerate(query.phrases):
        phrases.add_row(
            str(number),
            printable(phrase.text),
            printable(" or ".join(phrase.people or phrase.names)),
            _conditions(phrase),
        )
    relations = Table("Subject", "Relation", "Object", box=None, pad_edge=False)
    for relation in query.relations:
        subject, *objects = (f"{at} {printable(query.phrases[at].text)}" for at in relation.ends)
        relations.add_row(subject, "not " * relation.negated + relation.relation, " and ".join(objects))
    for table in (phrases, relations):
        if table.rows:
            console.print(table, "")
    if not query.phrases and not query.is_settled:
        console.print("No phrases: the text is matched against whole photos.")
    if query.scene:
        console.print(f"Whole photo: {query.scene}")
    for note in reading_notes(query):
        console.print(printable(note))


def _conditions(phrase: Phrase) -> str:
    amount = (
        _count_text(phrase.count) if phrase.count else "one or more" * (phrase.plural and not phrase.negated)
    )
    return ", ".join(filter(None, ["absent" * phrase.negated, amount, phrase.position, phrase.extreme]))


def _count_text(count: Count) -> str:
    if count.most is None:
        return f"at least {count.least}"
    if count.least == count.most:
        return f"exactly {count.least}"
    return f"{count.least} to {count.most}" if count.least else f"at most {count.most}"
