"""Fetches a model's files from Hugging Face. This is the only traffic that Deixis starts by itself."""

import logging
import threading
import time
from io import StringIO
from pathlib import Path
from typing import Any

from deixis.errors import DeixisError

_LOG_SECONDS = 10
_LONGEST_WAIT = 7 * 86_400  # seconds


def download(name: str, revision: str | None, files: list[str]) -> Path:
    """Return the folder that holds the files. No server is asked if the `revision` is cached."""
    from huggingface_hub import constants, snapshot_download  # slow to import, and a search seldom needs it
    from tqdm.auto import tqdm

    # Mirrors are often set up with a timeout of years, and the client cannot connect with one over 24 days.
    constants.HF_HUB_ETAG_TIMEOUT = min(constants.HF_HUB_ETAG_TIMEOUT, _LONGEST_WAIT)
    logged = time.monotonic()

    class LogLines(tqdm):  # the client's own bars appear even when there is nothing to fetch
        def __init__(self, *arguments: Any, **options: Any) -> None:
            super().__init__(*arguments, **options | {"file": StringIO()})

        def display(self, msg: str | None = None, pos: int | None = None) -> None:
            nonlocal logged
            if self.unit == "B" and self.n < (self.total or 0) and time.monotonic() - logged > _LOG_SECONDS:
                logged = time.monotonic()
                done = f"{self.n / 1e6:,.0f} of {self.total / 1e6:,.0f} MB"
                logging.getLogger(__name__).info("Downloading %s: %s", name, done)

    LogLines.set_lock(threading.RLock())  # tqdm's own lock would start a process to track it
    try:
        return Path(snapshot_download(name, revision=revision, allow_patterns=files, tqdm_class=LogLines))
    except Exception as error:  # the client raises its HTTP library's errors as well as its own
        cause = str(error).strip().partition("\n")[0] or type(error).__name__
        raise DeixisError(
            f"cannot fetch the model {name}, and there is no such folder: {cause.rstrip('.')}. "
            "For a machine with no network, see `deixis prepare --help`."
        ) from error
