"""Operations on absolute paths and `s3://` addresses without a trailing slash. The root folder is ""."""

import os
import unicodedata
from collections.abc import Iterator

_MOST_LINKS = 40  # as in Linux; more is a loop


def ancestry(path: str) -> Iterator[str]:
    """Yield the path itself, and then each folder above it."""
    while True:
        yield path
        if not path or (path := path.rpartition("/")[0]) == "s3:/":
            return


def is_within(path: str, folder: str) -> bool:
    """Return whether a path is the folder or lies under it."""
    return f"{path}/".startswith(f"{folder}/")


def common_folder(paths: list[str]) -> str:
    """Return the longest path that holds all of these."""
    return next((up for up in ancestry(paths[0]) if all(is_within(path, up) for path in paths)), "")


def link_aliases(path: str) -> list[str]:
    """Return the path, and what it becomes as each symbolic link in it is followed, from left to right.

    The steps matter as well as the real path, since a link may lead through a folder that is a link too.
    """
    found, parts, length = [path], path.split("/"), 2
    while path.startswith("/") and length <= len(parts) and len(found) <= _MOST_LINKS:
        try:
            target = os.readlink("/".join(parts[:length]))  # noqa: PTH115
        except OSError:
            length += 1
            continue
        start = [] if target.startswith("/") else parts[: length - 1]
        found.append(os.path.normpath("/".join([*start, target, *parts[length:]])).rstrip("/"))
        parts, length = found[-1].split("/"), 2
    return found


def fold_name(text: str) -> str:
    """Return text in lower case and with composed accents, which macOS once stored decomposed."""
    return unicodedata.normalize("NFC", text).lower()
