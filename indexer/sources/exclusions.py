"""The exclusions that an index remembers, and matching them against a path and its aliases through links."""

import json
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import asdict, dataclass
from functools import cached_property, lru_cache

from pathspec import GitIgnoreSpec

from deixis.errors import UsageError
from deixis.indexer.sources.paths import ancestry, common_folder, fold_name, is_within, link_aliases
from deixis.indexer.store.transaction import Transaction
from deixis.indexer.video.formats import is_video

# No file has this name. As a path's first folder, it keeps anchored patterns from matching the rest.
ANY_NAME = "\0"

# The pattern that matches every video. Patterns such as "*.mov" would match folders of that name too.
VIDEOS = "<videos>"

_KEY = "exclusions"
_FILE_TYPE = re.compile(r"([^!].*/)?\*\.[^/.]+")  # as "*.jpg" and "2019/*.heic"


@dataclass(frozen=True)
class Exclusion:
    """The files under `path` that match `pattern` or, with no pattern, the whole of `path`."""

    path: str
    pattern: str | None = None  # as in .gitignore
    removed: bool = False  # whether it came from `remove`

    def __str__(self) -> str:
        return self.path if self.pattern is None else f"'{self.pattern}' in {self.path or '/'}"


def read_exclusions(tables: Transaction) -> list[Exclusion]:
    """Return an index's exclusions, oldest first, since a pattern with "!" overrides those before it."""
    return [Exclusion(**fields) for fields in json.loads(tables.get("meta", _KEY.encode()) or b"[]")]


def write_exclusions(tables: Transaction, exclusions: Iterable[Exclusion]) -> None:
    tables.set_meta(_KEY, [asdict(exclusion) for exclusion in dict.fromkeys(exclusions)])


def matching_pattern(patterns: Sequence[str], relative: str) -> int | None:
    """Return the position of the pattern that excludes a relative path, if any. A folder's ends in "/"."""
    spec = _compile(tuple(patterns))
    result = spec.check_file(fold_name(relative))
    if result.include is None and VIDEOS in patterns and is_video(relative):
        return patterns.index(VIDEOS)
    return result.index // 2 if result.include and result.index is not None else None


@lru_cache(256)
def _compile(patterns: tuple[str, ...]) -> GitIgnoreSpec:
    """Compile each pattern both as a glob and literally, since a folder may be called "[old]" or "#1"."""
    lines = [line for text in patterns for line in (text, text.replace("[", r"\[").replace("#", r"\#"))]
    try:
        return GitIgnoreSpec.from_lines(map(fold_name, lines))
    except ValueError as error:
        raise UsageError(f"cannot exclude: {error}") from error


class ExclusionMatcher:
    """Finds the exclusion that covers a file or a folder. Paths are absolute."""

    def __init__(self, exclusions: Iterable[Exclusion] = ()) -> None:
        self._exclusions = list(exclusions)
        self._whole: dict[str, Exclusion] = {}
        self._patterns: dict[str, list[Exclusion]] = defaultdict(list)
        for exclusion in self._exclusions:
            if exclusion.pattern is None:
                # The last component is not resolved, since excluding a link does not exclude its target.
                parent, slash, name = exclusion.path.rpartition("/")
                self._whole |= {folder + slash + name: exclusion for folder in link_aliases(parent)}
            else:
                for folder in link_aliases(exclusion.path):
                    self._patterns[folder].append(exclusion)
        self._folder = lru_cache(1024)(self._examine_folder)

    def __bool__(self) -> bool:
        return bool(self._whole or self._patterns)

    @cached_property
    def by_name(self) -> "ExclusionMatcher":
        """The same exclusions, without the patterns that stand for a whole type of file."""
        return ExclusionMatcher(
            each for each in self._exclusions if not _FILE_TYPE.fullmatch(each.pattern or "")
        )

    def of_folder(self, path: str) -> Exclusion | None:
        return self._folder(path)[0] if self else None

    def of_file(self, path: str, may_be_link: bool = True) -> Exclusion | None:
        if not self:
            return None
        folder, _, name = path.rpartition("/")
        found, folders = self._folder(folder)
        if found:
            return found
        if may_be_link:
            targets = link_aliases(path)
            above = (self._folder(target.rpartition("/")[0])[0] for target in targets[1:])
            return next(filter(None, above), None) or next(self._matches(targets, ""), None)
        return next(self._matches([f"{alias}/{name}" for alias in folders], ""), None)

    def _examine_folder(self, path: str) -> tuple[Exclusion | None, list[str]]:
        """Return the exclusion that covers a folder or one above it, and the folder's aliases."""
        names = link_aliases(path)
        above = (found for name in names for up in ancestry(name) for found in self._matches([up], "/"))
        return next(self._matches(names, "/"), None) or next(above, None), names

    def _matches(self, names: list[str], slash: str) -> Iterator[Exclusion]:
        """Yield the exclusions that match a path under any of its aliases. `slash` is "/" for a folder."""
        yield from (self._whole[name] for name in names if name in self._whole)
        bases = {up: None for name in names for up in ancestry(name) if up in self._patterns and up != name}
        for base in bases:
            exclusions = self._patterns[base]
            patterns = [exclusion.pattern or "" for exclusion in exclusions]
            for name in names:
                for relative in _relative_forms(name, base, patterns):
                    if (position := matching_pattern(patterns, relative + slash)) is not None:
                        yield exclusions[position]


def _relative_forms(path: str, base: str, patterns: list[str]) -> Iterator[str]:
    """Yield the relative paths against which the patterns of `base` are matched for a path.

    A path outside `base` is the target of a link. It is matched by the part that it does not share with
    `base`, and also as a whole, unless the patterns would match `base` itself that way.
    """
    if is_within(path, base):
        if path != base:
            yield path[len(base) + 1 :]
        return
    shared = common_folder([path, base])
    if path != shared and not any(is_within(path, alias) for alias in link_aliases(base)):
        yield ANY_NAME + path[len(shared) :]
        if matching_pattern(patterns, f"{base[1:]}/") is None:
            yield path[1:]
