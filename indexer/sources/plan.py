"""Compares the sources with the store, to find the files that are new, deleted, or only out of reach.

Planning decodes no photo and changes nothing. It holds one folder's files in memory at a time.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from typing import NamedTuple

from deixis.indexer.sources import locations, patterns
from deixis.indexer.sources.exclusions import (
    VIDEOS,
    Exclusion,
    ExclusionMatcher,
    read_exclusions,
    write_exclusions,
)
from deixis.indexer.sources.folder_records import FolderRecord, read_folder_records, write_folder_records
from deixis.indexer.sources.listing import PendingFile
from deixis.indexer.sources.missing_files import MissingFile, MissingFileClassifier
from deixis.indexer.sources.pairs import find_pairs
from deixis.indexer.sources.paths import ancestry
from deixis.indexer.sources.root import Root, read_roots
from deixis.indexer.sources.scan import Folder, Scan
from deixis.indexer.sources.sidecars import SidecarFinder, Sidecars
from deixis.indexer.sources.spool import Spool
from deixis.indexer.sources.stored_files import StoredFile, StoredFiles
from deixis.indexer.store.reader import Store
from deixis.indexer.store.transaction import Transaction
from deixis.indexer.video import formats as video_formats


@dataclass(frozen=True)
class Unavailable:
    """A source, or part of one, that could not be looked into."""

    path: str
    reason: str
    whole_source: bool = False


@dataclass(frozen=True)
class IgnoredSource:
    """A source that was named and is not indexed."""

    path: str
    exclusion: Exclusion | None  # None for a recycle bin, a folder of previews and their like


class Pair(NamedTuple):
    """A RAW file or a clip that is skipped for a developed file of its shot, if that can be decoded."""

    companion: PendingFile
    developed: list[str]
    key: bytes | None  # if the companion is in the store


@dataclass
class Plan:
    pending: Spool[PendingFile] = field(default_factory=Spool)
    without_cells: Spool[PendingFile] = field(default_factory=Spool)  # an unchanged file for each such photo
    without_metadata: Spool[PendingFile] = field(default_factory=Spool)  # other unchanged files to read again
    excluded: Spool[bytes] = field(default_factory=Spool)  # keys of files that must not be in the results
    gone: Spool[bytes] = field(default_factory=Spool)  # keys of files that were deleted
    pairs: Spool[Pair] = field(default_factory=Spool)  # pairs whose developed files are all pending
    kept: int = 0  # files that are out of reach
    unchanged: int = 0
    known_failures: int = 0
    needing_pyav: int = 0  # new and changed videos that cannot be read without it
    paired: Counter[str] = field(default_factory=Counter)  # companions that are skipped, by folder
    unavailable: list[Unavailable] = field(default_factory=list)
    ignored: list[IgnoredSource] = field(default_factory=list)
    roots: dict[str, Root] = field(default_factory=dict)
    dropped_roots: list[str] = field(default_factory=list)  # sources of earlier runs that are now excluded
    exclusions: list[Exclusion] = field(default_factory=list)  # of the whole index
    records: dict[str, FolderRecord] = field(default_factory=dict)  # of the whole index

    def remember(self, tables: Transaction) -> None:
        """Store what later runs need to know."""
        write_exclusions(tables, self.exclusions)
        write_folder_records(tables, self.records)

    def exclusions_in_force(self) -> list[Exclusion]:
        """Return the exclusions inside the sources that were scanned, and the patterns above them."""
        sources = {path.rstrip("/") for path in self.roots}
        above = {folder for source in sources for folder in ancestry(source)}
        return [each for each in self.exclusions if each.path in above or _under_any(each.path, sources)]

    def resolve_pairs(self, decoded: Callable[[str], bool]) -> Spool[PendingFile]:
        """Return the companions that are needed after all. The others are counted as paired."""
        needed = Spool[PendingFile]()
        for pair in self.pairs:
            if not any(map(decoded, pair.developed)):
                if _can_be_read(pair.companion.path):
                    needed.append(pair.companion)
                continue
            self.paired[pair.companion.path.rpartition("/")[0]] += 1
            if pair.key:
                self.gone.append(pair.key)
        under: Counter[str] = Counter()
        for folder, count in self.paired.items():
            under.update(dict.fromkeys(ancestry(folder), count))
        for path, root in self.roots.items():
            self.roots[path] = replace(root, paired=under[path.rstrip("/")] if root.scanned else 0)
        return needed


def make_plan(
    scans: Sequence[Scan],
    store: Store | None,
    retry_failed: bool,
    progress: Callable[[int, None], object],
    exclude: Sequence[str] = (),
    include: Sequence[str] = (),
    videos: bool | None = None,
) -> Plan:
    """Return what a run must do. `progress` is given the number of files seen, and None for the total."""
    exclude, include = locations.as_strings(exclude), locations.as_strings(include)
    if videos is not None:
        (include if videos else exclude).append(VIDEOS)
    stored = StoredFiles(store)
    roots = {root.path.rstrip("/"): root for root in stored.read(read_roots, [])}
    known = [path for path, root in roots.items() if root.scanned]
    exclusions = patterns.revise_exclusions(stored.read(read_exclusions, []), scans, known, exclude, include)
    sources = {*known, *(scan.path for scan in scans)}
    planner = _Planner(stored, roots, sources, exclusions, retry_failed, progress)
    # Clutter is indexed only when asked for alone. Among other sources, a shell's wildcard has named it.
    skip_clutter = not all(scan.is_clutter() for scan in scans)
    # Innermost first: where sources overlap, a file belongs to the first that holds it.
    for _, scan in sorted({scan.path: scan for scan in scans}.items(), reverse=True):
        planner.add(scan, skip_clutter)
    return planner.finish()


class _Planner:
    def __init__(
        self,
        stored: StoredFiles,
        roots: dict[str, Root],
        sources: set[str],
        exclusions: list[Exclusion],
        retry_failed: bool,
        progress: Callable[[int, None], object],
    ) -> None:
        self._plan = Plan(exclusions=exclusions)
        self._stored, self._roots, self._retry_failed, self._progress = stored, roots, retry_failed, progress
        self._excluded = ExclusionMatcher(exclusions)
        self._old_records = stored.read(read_folder_records, {})
        self._classifier = MissingFileClassifier(self._old_records, sources)
        self._missing = Spool[MissingFile]()
        self._done: set[str] = set()  # the sources that have been compared
        self._unscanned: set[str] = set()  # places in them that were not looked into, whose records stay
        self._lacking_cells = stored.lacking_cells()
        self._count = 0
        self._unread: Counter[str] = Counter()  # by extension, one source's videos that wait for PyAV
        self._neighbours: dict[str, SidecarFinder] = {}  # by folder, for the sources that are single files

    def add(self, scan: Scan, skip_clutter: bool) -> None:
        exclusion = scan.exclusion(self._excluded)
        if exclusion or (skip_clutter and scan.named and scan.is_clutter()):
            self._plan.ignored.append(IgnoredSource(scan.path, exclusion))
            self._plan.dropped_roots += [scan.path] if scan.path in self._roots else []
            for _, file in self._stored_outside(scan.path, set()):
                self._plan.excluded.append(file.key)
        elif scan.is_file:
            [state] = next(scan.folders(self._excluded)).photos.values()
            if scan.folder not in self._neighbours:
                self._neighbours[scan.folder] = SidecarFinder(scan.neighbours())
            sidecars = self._neighbours[scan.folder].of(scan.path.rpartition("/")[2])
            self._compare(scan.path, state, self._stored.file(scan.path), sidecars)
            if self._roots.keys().isdisjoint(ancestry(scan.folder)):
                self._plan.roots.setdefault(scan.root, Root(scan.root))
        else:
            self._add_folder(scan)
        self._unread.clear()
        self._done.add(scan.path)

    def finish(self) -> Plan:
        plan, classifier, emptied = self._plan, self._classifier, set()
        for file, place in classifier.classify(self._missing, plan.pending):
            if place is None:
                plan.gone.append(file.key)
                emptied.add(file.path.rpartition("/")[0])
            else:
                plan.kept += 1
        for place in classifier.unreachable:
            self._report_unreachable(place)
        in_use = classifier.with_photos.union(*map(ancestry, emptied))
        unscanned = self._unscanned.union(classifier.unreachable)
        plan.records = {
            **{
                path: new
                for path, new in plan.records.items()
                if path in in_use and not _under_any(path, unscanned)
            },
            **{
                path: old
                for path, old in self._old_records.items()
                if _under_any(path, unscanned) or not _under_any(path, self._done)
            },
            **classifier.unreachable,
        }
        plan.dropped_roots += (
            path for path in self._roots if _under_any(path, self._done) and self._excluded.of_folder(path)
        )
        return plan

    def _add_folder(self, scan: Scan) -> None:
        unseen, visited = Spool[tuple[str, StoredFile]](), set()
        for folder in scan.folders(self._excluded):
            if folder.identity is None or _under_any(folder.path, self._done):
                continue
            visited.add(folder.path)
            self._classifier.listed[folder.path] = folder.identity
            for name, file in self._compare_folder(folder).items():
                unseen.append((f"{folder.path}/{name}", file))
            self._progress(self._count, None)
        for item in self._stored_outside(scan.path, visited):
            unseen.append(item)

        # A source of an earlier run that this scan did not enter, as a hidden one, is left to its own scans.
        inner = (path for path in self._roots if path.startswith(f"{scan.path}/") and path not in visited)
        passed_over = {path for path in inner if not _under_any(path, self._done) and not Scan(path).error}
        self._unscanned.update(passed_over, scan.unreadable)
        for path, file in unseen:
            if self._excluded.of_file(path) or scan.skips_as_previews(path.rpartition("/")[0]):
                self._plan.excluded.append(file.key)
            elif not scan.covers(path):
                self._plan.kept += 1
            elif not _under_any(path, passed_over):
                self._missing.append(MissingFile(path, file.size, file.key, scan.path))
        for path, reason in scan.unreadable.items():
            self._plan.unavailable.append(Unavailable(path, reason, whole_source=path == scan.path))
        now = datetime.now(UTC).isoformat(timespec="seconds")
        cause = scan.unreadable.get(scan.path)
        self._plan.roots[scan.root] = Root(scan.root, now, cause, dict(scan.unsupported + self._unread))

    def _compare_folder(self, folder: Folder) -> dict[str, StoredFile]:
        """Compare each photo in a folder with the store, and return the stored files that are not there."""
        known = self._stored.in_folder(folder.path)
        record = self._plan.records[folder.path] = FolderRecord(folder.identity)
        before = self._old_records.get(folder.path, FolderRecord())
        developed = find_pairs(folder.path, folder.photos | folder.withheld, before, record)
        unchanged = {name for name, file in known.items() if file.state == folder.photos.get(name)}
        self._classifier.observe(folder.path, folder.photos, unchanged)
        companions = defaultdict(list)
        for companion, names in developed.items():
            for name in names:
                companions[name].append(companion)
        for name, state in folder.photos.items():
            path = f"{folder.path}/{name}"
            if path in self._done:
                continue
            if name not in developed or not self._pair(folder, name, developed[name], known, unchanged):
                self._compare(
                    path, state, known.get(name), folder.sidecars.of(name, companions.get(name, ()))
                )
        absent = known.keys() - folder.photos.keys()
        return {name: known[name] for name in absent if f"{folder.path}/{name}" not in self._done}

    def _pair(
        self,
        folder: Folder,
        companion: str,
        developed: list[str],
        known: dict[str, StoredFile],
        unchanged: set[str],
    ) -> bool:
        """Skip a companion for its developed files. Return False if those are all known to be broken."""
        key = known[companion].key if companion in known else None
        settled = unchanged.intersection(developed)
        pending = [f"{folder.path}/{name}" for name in developed if self._retry_failed or name not in settled]
        if not folder.withheld.keys().isdisjoint(developed):
            leaving = self._plan.excluded
        elif any(not known[name].failed for name in settled):
            leaving = self._plan.gone
            self._plan.paired[folder.path] += 1
        else:
            if pending:
                file = PendingFile(
                    f"{folder.path}/{companion}",
                    *folder.photos[companion],
                    indexed=False,
                    sidecars=folder.sidecars.of(companion),
                )
                self._plan.pairs.append(Pair(file, pending, key))
            return bool(pending)
        if key:
            leaving.append(key)
        return True

    def _compare(
        self, path: str, state: tuple[int, int], known: StoredFile | None, sidecars: Sidecars
    ) -> None:
        self._count += 1
        if known is None or known.state != state or (known.failed and self._retry_failed):
            indexed = known is not None and not known.failed and known.size == state[0]
            if _can_be_read(path):
                self._plan.pending.append(PendingFile(path, *state, indexed, sidecars=sidecars))
                return
            self._unread[f".{path.rpartition('.')[2].lower()}"] += 1
            self._plan.needing_pyav += 1
            if known and not indexed:  # its stored moments are of another video
                self._plan.gone.append(known.key)
        elif known.failed:
            self._plan.known_failures += 1
        else:
            self._plan.unchanged += 1
            if known.number < len(self._lacking_cells) and self._lacking_cells[known.number]:
                self._lacking_cells[known.number] = False
                to_read = self._plan.without_cells
            elif known.sidecars != sidecars.stamp:
                to_read = self._plan.without_metadata
            else:
                return
            if _can_be_read(path):
                to_read.append(PendingFile(path, *state, indexed=True, unchanged=True, sidecars=sidecars))

    def _stored_outside(self, source: str, visited: set[str]) -> Iterator[tuple[str, StoredFile]]:
        """Yield the stored files of a source that are in no visited folder and in no source before it."""
        if single := self._stored.file(source):
            yield source, single
        for folder in self._stored.folders_under(source):
            if folder not in visited and not _under_any(folder, self._done):
                for name, file in self._stored.in_folder(folder).items():
                    if f"{folder}/{name}" not in self._done:
                        yield f"{folder}/{name}", file

    def _report_unreachable(self, place: str) -> None:
        if place not in self._classifier.listed:
            reason = "it is not there, and may be a disk that is not mounted"
        elif place in self._classifier.with_photos:
            reason = "it holds other photos than were indexed, so its disk may not be mounted"
        else:
            reason = "it holds no photos now, so its disk may not be mounted"
        if root := self._plan.roots.get(place):
            self._plan.roots[place] = replace(root, unavailable=reason)
        self._plan.unavailable.append(Unavailable(place, reason, whole_source=root is not None))


def _can_be_read(path: str) -> bool:
    return not video_formats.is_video(path) or video_formats.available()


def _under_any(path: str, folders: set[str]) -> bool:
    return bool(folders) and not folders.isdisjoint(ancestry(path))
