"""What a scan finds, in the forms that tests compare."""

from deixis.indexer.sources.exclusions import ExclusionMatcher
from deixis.indexer.sources.patterns import revise_exclusions


def found(scan, exclude=()):
    """The size and stamp of each photo, by its path."""
    folders = scan.folders(ExclusionMatcher(revise_exclusions([], [scan], [], exclude, [])))
    return {f"{folder.path}/{name}": state for folder in folders for name, state in folder.photos.items()}


def names(scan, exclude=()):
    return sorted(path[len(scan.folder) + 1 :] for path in found(scan, exclude))
