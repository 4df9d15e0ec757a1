"""Finds which nodes of a cluster hold which indexes of a search, and that their replicas are the same.

Each of those indexes is a shard, which is known by its place in their list and has one path on every node.
"""

import hashlib
import socket
from collections import ChainMap
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import chain
from pathlib import Path

from deixis.errors import DeixisError
from deixis.indexer.store.layout import STORE_FILE
from deixis.indexer.store.reader import Store
from deixis.indexer.store.transaction import Transaction
from deixis.indexer.store.writer import exists
from deixis.models.backbone.checkpoints import Backbones
from deixis.models.heads import Heads, HeadsChoice
from deixis.query.collection import check_backbones
from deixis.query.graph import LearnedWord
from deixis.query.teaching.lexicon import Lexicon
from deixis.workers.runtime.pool import Node


@dataclass(frozen=True)
class IndexState:
    """A fingerprint that a node's replica of an index must match, or it could return removed photos."""

    file: tuple[str, int, int]  # the machine, device and inode of the store
    contents: bytes  # a hash of the index's identity, and of all the files in its results and their tags
    trained: bytes  # a hash of its own heads and its taught words
    backbones: Backbones

    @classmethod
    def of(cls, store: Store) -> "IndexState":
        def hash_contents(tables: Transaction) -> bytes:
            hashed = hashlib.sha256(tables.require("meta", b"id"))
            for key, value in chain(*(tables.items(name) for name in ("folders", "files", "metadata"))):
                hashed.update(key + value)
            return hashed.digest()

        found, trained = (store.folder / STORE_FILE).stat(), hashlib.sha256()
        for path in sorted(store.folder.glob("*/*.npz")):
            trained.update(path.read_bytes())
        file = socket.gethostname(), found.st_dev, found.st_ino
        return cls(file, store.database.read(hash_contents), trained.digest(), store.backbones)

    def matches(self, other: "IndexState") -> bool:
        """Return whether both hold the same photos. A file always matches itself, so it may be written to."""
        return self.file == other.file or self.contents == other.contents


@dataclass(frozen=True)
class Replica:
    state: IndexState
    heads: Heads | None  # its own, if it is the first shard and has any
    words: dict[str, LearnedWord]


type Survey = Sequence[Replica | DeixisError]
"""By shard: what a node holds, or why it has none."""


def survey(folders: Sequence[Path]) -> Survey:
    """Return what this machine holds of each shard."""

    def replica(folder: Path) -> Replica | DeixisError:
        try:
            store, own = Store.open(folder), Heads.path_in(folder)
            heads = Heads.load(own, store.backbones) if folder == folders[0] and own.exists() else None
            return Replica(IndexState.of(store), heads, Lexicon([folder]).words())
        except DeixisError as error:
            return error
        except OSError as error:
            return DeixisError(f"cannot read the index in {folder}: {error.strerror}")

    return [replica(folder) for folder in folders]


class ShardMap:
    """The shards that each surveyed node may search.

    The driver's own replica of a shard is the one that others must match. Where it has none, the first nodes
    that hold one must all agree, since nothing tells which of them is out of date.
    """

    def __init__(self, folders: Sequence[Path], notify: Callable[[str], object]) -> None:
        self.folders, self._notify = folders, notify
        self.held: dict[Node, frozenset[int]] = {}
        self.states = {
            shard: IndexState.of(Store.open(folder)) for shard, folder in enumerate(folders) if exists(folder)
        }
        self._local = frozenset(self.states)
        self._words = {shard: Lexicon([folders[shard]]).words() for shard in self._local}
        self._first_heads: Heads | None = None
        self._faults: dict[tuple[Node, int], str] = {}
        self._check_backbones()

    @property
    def all(self) -> frozenset[int]:
        return frozenset(range(len(self.folders)))

    @property
    def survey_job(self) -> Callable[[], Survey]:
        return partial(survey, self.folders)

    def add(self, surveys: dict[Node, Survey | str]) -> None:
        """Take in the surveys of new nodes. Text in place of one says why it failed."""
        held: dict[Node, set[int]] = {node: set() for node in surveys}
        for shard, folder in enumerate(self.folders):
            found = {node: one if isinstance(one, str) else one[shard] for node, one in surveys.items()}
            replicas = {node: replica for node, replica in found.items() if isinstance(replica, Replica)}
            if replicas and shard not in self.states:
                self._adopt(shard, replicas)
            for node, replica in found.items():
                if not isinstance(replica, Replica):
                    self._faults[node, shard] = str(replica)
                elif self._suits(shard, replica.state):
                    held[node].add(shard)
                else:
                    self._faults[node, shard] = f"its copy of {folder} is out of date, or is another index"
                    self._notify(f"{node.name} is left out of one index: {self._faults[node, shard]}")
        self.held |= {node: frozenset(shards) for node, shards in held.items()}
        self._check_backbones()

    def faults(self, node: Node, shards: frozenset[int]) -> str:
        """Return why a node cannot search those of the shards that it lacks."""
        return " ".join(
            dict.fromkeys(self._faults[node, shard] for shard in sorted(shards - self.held[node]))
        )

    def choose_heads(self, choice: HeadsChoice) -> Heads:
        """Return the heads that an engine would choose here, if all the shards were on this machine."""
        if choice is None and Heads.chosen_for(None) != "none":
            choice = self._first_heads
        return Heads.choose(choice, self.folders[0], self.states[0].backbones)

    def taught_words(self) -> dict[str, LearnedWord]:
        """Return the words of all the shards. Of two with one name, the earlier shard's counts."""
        return dict(ChainMap(*(self._words[shard] for shard in sorted(self._words))))

    def _adopt(self, shard: int, replicas: dict[Node, Replica]) -> None:
        (first, replica), *others = replicas.items()
        self.states[shard], self._words[shard] = replica.state, replica.words
        self._first_heads = self._first_heads or replica.heads
        for node, other in others:
            if not self._suits(shard, other.state):
                raise DeixisError(
                    f"{first.name} and {node.name} hold different copies of {self.folders[shard]}. "
                    "Replace the one that is out of date, with `deixis backup`."
                )

    def _suits(self, shard: int, state: IndexState) -> bool:
        # The driver sends the heads and the words of its own shards, so a node's do not matter there.
        expected = self.states[shard]
        return expected.matches(state) and (shard in self._local or expected.trained == state.trained)

    def _check_backbones(self) -> None:
        check_backbones({self.folders[shard]: state.backbones for shard, state in self.states.items()})
