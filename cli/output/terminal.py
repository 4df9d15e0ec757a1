"""Formats numbers and users' text for the terminal."""

import json
import logging
import sys
from collections.abc import Mapping


def printable(text: str) -> str:
    """Return the text with control characters and bytes that are not UTF-8 written as escapes."""
    return "".join(map(_escaped, text))


def _escaped(character: str) -> str:
    if "\udc80" <= character <= "\udcff":
        return f"\\x{ord(character) & 0xFF:02x}"
    control = character < " " or "\x7f" <= character <= "\x9f"
    return character.encode("unicode_escape").decode() if control else character


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def photos_and_videos(photos: int, videos: int, adjective: str = "") -> str:
    """Return "3 photos and 1 video", leaving out a kind of which there is none."""
    counts = [(count, noun) for count, noun in ((photos, "photo"), (videos, "video")) if count] or [
        (0, "photo")
    ]
    return " and ".join(counted(count, f"{adjective} {noun}".lstrip()) for count, noun in counts)


def photos_or_videos(count: int, any_videos: bool) -> str:
    """Return a count in which the two kinds are not told apart."""
    return counted(count, "photo") + (" or video" if count == 1 else " or videos") * any_videos


def companions(count: int) -> str:
    return f"{counted(count, 'file')} (RAW, or a Live Photo's clip)"


def clock(seconds: float) -> str:
    """Return a time in a video to a tenth of a second, as "1:15.5" or "2:01:15.5"."""
    minutes, tenths = divmod(round(10 * seconds), 600)
    hours = f"{minutes // 60}:{minutes % 60:02}" if minutes >= 60 else minutes
    return f"{hours}:{tenths / 10:04.1f}"


def by_extension(counts: Mapping[str, int], most: int = 8) -> str:
    ordered = sorted(counts.items(), key=lambda item: -item[1])
    kinds = ", ".join(f"{count:,} {extension}" for extension, count in ordered[:most])
    return f"{counted(sum(counts.values()), 'file')} ({kinds}{', ...' if len(ordered) > most else ''})"


def duration(seconds: float) -> str:
    for unit, length in (("days", 86400), ("hours", 3600), ("minutes", 60)):
        if seconds >= 2 * length:
            return f"{seconds / length:.1f} {unit}"
    return f"{seconds:.1f} s"


def say(message: str) -> None:
    """Print one line on standard error."""
    print(printable(message), file=sys.stderr, flush=True)


def log_to_stderr() -> None:
    """Print the library's log, which holds only what a user waits for, such as a model's download."""

    class Handler(logging.Handler):
        def emit(self, record: logging.LogRecord) -> None:
            say(record.getMessage())

    logger = logging.getLogger("deixis")
    logger.addHandler(Handler())
    logger.setLevel(logging.INFO)


def print_json(value: object) -> None:
    """Print one line of JSON. It is in ASCII, whose escapes can carry any file name."""
    print(json.dumps(value))
