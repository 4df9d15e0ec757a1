"""Refuses a system on which Deixis installs but cannot run. It imports nothing that would fail there."""

import sys

from deixis.errors import DeixisError


def require_supported() -> None:
    """Raise DeixisError on Windows, which lacks the index's file locks and FAISS's lists on disk."""
    if sys.platform == "win32":
        raise DeixisError("Windows is not supported. Run `wsl --install`, and install Deixis inside WSL.")
