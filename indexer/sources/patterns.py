"""Turns the patterns of `--exclude` and `--include` into changes to the exclusions that an index holds."""

import os
from collections.abc import Iterator, Sequence
from fnmatch import fnmatchcase

from deixis.errors import UsageError
from deixis.indexer.sources import locations
from deixis.indexer.sources.exclusions import ANY_NAME, VIDEOS, Exclusion, ExclusionMatcher, matching_pattern
from deixis.indexer.sources.paths import ancestry, common_folder, fold_name, is_within, link_aliases
from deixis.indexer.sources.scan import Scan

_PATH_STARTS = ("/", "./", "../", "~/", "s3://")


def revise_exclusions(
    remembered: Sequence[Exclusion],
    scans: Sequence[Scan],
    known_sources: Sequence[str],
    exclude: Sequence[str],
    include: Sequence[str],
) -> list[Exclusion]:
    """Return the exclusions from this run on: the remembered ones that are not lifted, then the new ones."""
    lifted = _removals_named_alone(remembered, scans, known_sources)
    for text in include:
        lifted += _lifted_by(text, remembered, scans)
    patterns = [pattern for pattern in exclude if pattern.strip()]
    matching_pattern(patterns, ANY_NAME)  # refuses a malformed pattern before it is stored
    given = [exclusion for pattern in patterns for exclusion in _interpret_pattern(pattern, scans)]
    given += _excluded_arguments(patterns, scans)
    superseded = {*lifted, *given}
    return list(dict.fromkeys([*(old for old in remembered if old not in superseded), *given]))


def rebase(pattern: str, folder: str) -> str | None:
    """Return the pattern that means, inside a subfolder, what this one means above it.

    `folder` is relative to where the pattern holds. The result is "" if the pattern matches the subfolder
    itself, and None if it matches nothing in it.
    """
    sign, body = ("!", pattern[1:]) if pattern.startswith("!") else ("", pattern)
    if "/" not in body.rstrip("/"):
        return pattern
    parts = body.strip("/").split("/")
    for name in filter(None, folder.split("/")):
        if not parts or parts[0] == "**":
            break
        part = fold_name(parts.pop(0))
        if part != fold_name(name) and not fnmatchcase(fold_name(name), part):
            return None
    return f"{sign}/{'/'.join(parts)}{'/' * body.endswith('/')}" if parts else ""


def _interpret_pattern(pattern: str, scans: Sequence[Scan]) -> list[Exclusion]:
    """Return a pattern's exclusions, reading it both as in .gitignore and as a path completed by a shell."""
    folders = list(dict.fromkeys(scan.folder for scan in scans))
    as_written = [Exclusion(folder, pattern) for folder in folders]
    if "/" not in pattern.rstrip("/") or pattern.startswith("!"):
        return as_written
    path, anchored = locations.absolute(pattern), f"/{pattern.strip('/')}"
    in_a_source = [each for each in as_written if os.path.lexists(each.path + anchored)]
    as_path = [each for folder in folders for each in _interpret_path(path, folder, bool(in_a_source))]
    if pattern.startswith(_PATH_STARTS):
        # A path outside the sources is kept whole, for the links that may lead to it.
        outside = [Exclusion(folder, pattern if pattern[0] == "/" else path) for folder in folders]
        return in_a_source + as_path if as_path else outside
    if as_path and not in_a_source and os.path.lexists(path):
        return as_path
    return as_written + as_path


def _interpret_path(path: str, folder: str, is_anchored: bool) -> Iterator[Exclusion]:
    """Yield what a path, which may hold wildcards, excludes in a source, under any alias of either."""
    parent, slash, name = path.rpartition("/")
    for alias in dict.fromkeys(above + slash + name for above in link_aliases(parent)):
        for base in link_aliases(folder):
            inside = rebase(alias.replace("//", "/"), base)
            # "/tmp" is an anchored pattern, even where the source lies in /tmp.
            holds_source = inside == "" and not is_anchored and (alias == base or alias.count("/") > 1)
            if inside or holds_source:
                yield Exclusion(folder, inside or None)
                return


def _excluded_arguments(patterns: Sequence[str], scans: Sequence[Scan]) -> Iterator[Exclusion]:
    """Yield the sources, and folders above them, that the patterns match, as in `p/* --exclude private`.

    A folder above a source counts only if the sources do not all share it, or a relative source names it.
    """
    if not patterns or matching_pattern(patterns, f"{ANY_NAME}/") is not None:
        return  # a pattern such as "*" means the contents of a source, and not the source itself
    shared = common_folder([scan.path for scan in scans])
    for scan in scans:
        first = min(common_folder([shared, scan.start]), scan.folder.rpartition("/")[0], key=len)
        for folder in reversed([up for up in ancestry(scan.folder) if len(up) > len(first)]):
            forms = [f"{ANY_NAME}{folder[len(first) :]}/"]
            if len(folder) > len(shared):
                forms.append(f"{folder[len(shared) + 1 :]}/")
            if any(matching_pattern(patterns, form) is not None for form in forms):
                yield Exclusion(folder)
                break


def _removals_named_alone(
    remembered: Sequence[Exclusion], scans: Sequence[Scan], known_sources: Sequence[str]
) -> list[Exclusion]:
    """Return the removals of whole sources, if the run names those sources and nothing else.

    Among other sources, one may have come from a shell's wildcard or from a scheduled command.
    """
    matcher = ExclusionMatcher(
        old
        for old in remembered
        if old.removed and not any(is_within(old.path, source) for source in known_sources)
    )
    found = [scan.exclusion(matcher) for scan in scans if scan.named]
    return list(filter(None, found)) if all(found) else []


def _lifted_by(text: str, remembered: Sequence[Exclusion], scans: Sequence[Scan]) -> list[Exclusion]:
    """Return the exclusions that `text` names: by their path, or by their pattern in one of the sources."""
    path, folders = locations.absolute(text), {name for scan in scans for name in link_aliases(scan.folder)}

    def is_named(old: Exclusion) -> bool:
        pattern = fold_name(old.pattern or "").strip("/")
        if path == old.path if old.pattern is None else fold_name(path) == f"{fold_name(old.path)}/{pattern}":
            return True
        if folders.isdisjoint(up for name in link_aliases(old.path) for up in ancestry(name)):
            return False
        wanted = fold_name(text).strip("/")
        return wanted == pattern if old.pattern else fold_name(old.path).endswith(f"/{wanted}")

    if (lifted := list(filter(is_named, remembered))) or text == VIDEOS:
        return lifted
    raise UsageError(
        f"cannot include {text!r}: these sources have no such exclusion. Give a path or a pattern as "
        "`deixis status` shows it, and for a pattern give the source that it holds in."
    )
