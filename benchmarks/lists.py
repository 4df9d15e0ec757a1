"""`deixis batch` on a short list and on a long one: its memory must not grow with the list."""

import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import suppress
from itertools import cycle, permutations
from pathlib import Path

import psutil

from .replay import recorded
from .report import Figure, main

# Few enough that their text is encoded early on, and the rest of the run is the streaming.
QUERIES = [f"a {one} left of a {other}" for one, other in permutations(("cup", "person", "flag", "spoon"), 2)]


def measure(work: Path, quick: bool) -> Iterator[Figure]:
    recorded(work)
    short, long = (1_000, 5_000) if quick else (10_000, 100_000)
    (before, _), (after, seconds) = (_run(work, length) for length in (short, long))
    yield Figure(f"batch, peak private memory for {short:,} queries", before / 1e6, "MB", "")
    yield Figure(f"batch, peak private memory for {long:,} queries", after / 1e6, "MB", "flat")
    yield Figure("batch, recurring queries on three photos, start included", long / seconds, "queries/s", "")


def _run(work: Path, length: int) -> tuple[int, float]:
    """Run `deixis batch` on a list of this length, and return its total peak private bytes and seconds."""
    lines = (f"q{number},{query}\n" for number, query in zip(range(length), cycle(QUERIES), strict=False))
    (work / "list.csv").write_text("id,query\n" + "".join(lines))
    command = [Path(sys.executable).with_name("deixis"), "batch", "list.csv", "--out", "hits.parquet"]
    peak, began = 0, time.perf_counter()
    with psutil.Popen([*command, "--index", "recorded", "--min-score", "0"], cwd=work) as process:
        while process.poll() is None:
            with suppress(psutil.NoSuchProcess):
                used = [each.memory_info() for each in (process, *process.children())]
                peak = max(peak, sum(memory.rss - memory.shared for memory in used))
            time.sleep(0.05)
    if process.returncode:
        raise subprocess.CalledProcessError(process.returncode, command)
    return peak, time.perf_counter() - began


if __name__ == "__main__":
    main(measure)
