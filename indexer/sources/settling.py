"""Holds back files that are still being written."""

from time import sleep

from deixis.indexer.sources import locations
from deixis.indexer.sources.listing import PendingFile
from deixis.indexer.sources.spool import Spool


def settled(files: Spool[PendingFile], seconds: float) -> Spool[PendingFile]:
    """Wait, and return the files that are as the scan found them. An object in S3 is always whole."""
    if not seconds or not any(locations.is_local(file.path) for file in files):
        return files
    sleep(seconds)
    still = Spool[PendingFile]()
    for file in files:
        if not locations.is_local(file.path) or locations.try_stat(file.path) == (file.size, file.stamp):
            still.append(file)
    return still
