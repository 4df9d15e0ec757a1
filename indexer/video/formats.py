"""Tells which files are videos, and whether they can be read. Importing this does not import PyAV."""

from importlib.util import find_spec

EXTENSIONS = frozenset({"3gp", "avi", "m2ts", "m4v", "mkv", "mov", "mp4", "mts", "webm"})
INSTALL_HINT = "videos need PyAV, which Deixis's `video` extra installs, as does `pip install av`"


def is_video(path: str) -> bool:
    """Return whether a file's name is that of a video."""
    return path.rpartition(".")[2].lower() in EXTENSIONS


def available() -> bool:
    """Return whether PyAV, which the `video` extra brings, is installed."""
    return find_spec("av") is not None
