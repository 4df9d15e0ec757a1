"""Tells which files are videos, and whether they can be read. Importing this does not import PyAV."""

from importlib.util import find_spec

EXTENSIONS = frozenset({"3gp", "avi", "m2ts", "m4v", "mkv", "mov", "mp4", "mts", "webm"})


def available() -> bool:
    """Return whether PyAV, which the `video` extra brings, is installed."""
    return find_spec("av") is not None
