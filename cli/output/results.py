"""Hits on standard output: a table for people, JSON lines and bare paths for programs."""

import os
import sys
from collections.abc import Iterable, Iterator
from dataclasses import asdict
from io import TextIOWrapper
from pathlib import Path
from typing import cast
from urllib.parse import quote

from rich.console import Console
from rich.text import Text

from deixis.cli.output.palette import INK, colour
from deixis.cli.output.terminal import clock, counted, print_json, printable, say
from deixis.query.graph import Box
from deixis.query.hit import Hit

_MAX_TIMES = 6
_EXPLAIN_FIELDS = ("shares", "fragments", "conditions")


def print_json_lines(hits: Iterable[Hit], explain: bool) -> None:
    for hit in hits:
        print_json(
            {name: value for name, value in asdict(hit).items() if explain or name not in _EXPLAIN_FIELDS}
        )


def print_paths(hits: Iterable[Hit], null: bool) -> None:
    """Print each path's own bytes, but escape any that could drive a terminal or pass for two paths."""
    for hit in hits:
        splits = not null and "\n" in hit.path
        if splits:
            say(f"A name holds a line break, which only -0 can pass on: {hit.path}")
        path = printable(hit.path) if splits or sys.stdout.isatty() else hit.path
        sys.stdout.buffer.write(os.fsencode(path) + (b"\0" if null else b"\n"))
    sys.stdout.flush()


def print_table(
    hits: Iterable[Hit], most: int, explain: bool, closest: bool = False, dates: bool = False
) -> None:
    """Print each hit with its matches beneath. A path is never cut or folded, so it can be copied.

    The ranks are aligned for `most` hits. The `closest` photos are not hits, so they go to standard error,
    with a mark in place of a rank.
    """
    cast(TextIOWrapper, sys.stdout).reconfigure(errors="backslashreplace")  # not every terminal has UTF-8
    console, digits = Console(soft_wrap=True, stderr=closest), len(str(most))
    indent = " " * (digits + len("  Score  "))
    heading = "Taken       " * dates + ("Closest, below the cut-off" if closest else "Photo")
    console.print(Text(f"{'#':>{digits}}  Score  {heading}", "bold"))
    for hit in hits:
        path = Text(printable(hit.path), f"link {link(hit.path, hit.time)}")
        rank = "~" if closest else hit.rank
        day = f"{hit.captured or 'undated':10}  " * dates
        console.print(Text.assemble(f"{rank:>{digits}}  ", (f"{hit.score:5.2f}", "bold"), "  ", day, path))
        if hit.time is not None:
            console.print(Text(indent) + _times(hit, hit.time))
        if hit.duplicates:
            console.print(Text(f"{indent}and {counted(len(hit.duplicates), 'near-duplicate')}", "dim"))
        if hit.matches and not explain:
            console.print(Text(indent) + Text("  ").join(_matches(hit)))
        for line in _explanation(hit) if explain else ():
            console.print(Text(indent) + line)


def link(path: str, time: float | None = None) -> str:
    """Return the path as a URL, in which any byte is safe. A browser starts a video at the time."""
    url = Path(path).as_uri() if Path(path).is_absolute() else quote(os.fsencode(path), safe=":/")
    return url if time is None else f"{url}#t={time:.3f}"


def _times(hit: Hit, time: float) -> Text:
    """Return a video's best moment and its length, and then the best few of its other moments."""
    best = sorted(hit.moments, key=lambda moment: -moment.score)[:_MAX_TIMES]
    others = ", ".join(clock(moment.time) for moment in hit.moments if moment in best)
    more = ", ..." * (len(hit.moments) > len(best))
    rest = f" of {clock(hit.duration or 0)}" + f", and at {others}{more}" * bool(others)
    return Text.assemble("at ", (clock(time), "bold"), (rest, "dim"))


def _matches(hit: Hit) -> Iterator[Text]:
    for match in hit.matches:
        phrase = (printable(match.phrase), f"{INK} on {colour(match.phrase_index)}")
        yield Text.assemble(phrase, (f" {_corners(match.box)}", "dim"))


def _explanation(hit: Hit) -> Iterator[Text]:
    def line(kind: str, figure: str, about: str | Text) -> Text:
        return Text.assemble((f"{kind:<9}", "dim"), f"{figure:>6}  ", about)

    for match, shown in zip(hit.matches, _matches(hit), strict=True):
        yield line("phrase", f"{match.score:.2f}", shown)
    for relation in hit.relations:
        subject, target = hit.matches[relation.subject].phrase, hit.matches[relation.object].phrase
        yield line("relation", f"{relation.score:.2f}", printable(f"{subject} {relation.relation} {target}"))
    for match in hit.fragments:
        boxes = " ".join(map(_corners, match.boxes))
        yield line(
            "fragment", f"{match.score:.2f}", Text.assemble(printable(match.fragment), (f" {boxes}", "dim"))
        )
    for part, share in hit.shares.items():
        yield line("share", f"{share:+.2f}", part)


def _corners(box: Box) -> str:
    return str([round(edge) for edge in box])
