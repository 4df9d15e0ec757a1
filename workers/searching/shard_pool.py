"""Places search actors on the nodes that hold shards, and stops a run that would miss a shard."""

import sys
from collections.abc import Collection

from deixis.errors import DeixisError
from deixis.workers.runtime.actor_pool import ActorPool
from deixis.workers.runtime.pool import Node, Slot
from deixis.workers.searching.shards import ShardMap

_SURVEY_SECONDS = 600


class ShardPool(ActorPool):
    """Each node is surveyed when it is first seen. With `whole`, only those that hold every shard count."""

    def __init__(
        self, worker_class: type, config: object, shards: ShardMap, most: int | None, whole: bool
    ) -> None:
        super().__init__(worker_class, config, gpus=False)
        self._shards, self._most, self._whole = shards, most, whole
        self._is_split = False  # whether any node has offered only some of the shards

    def max_workers(self) -> int:
        """Return the supervisor's cap. For a split index there is none, since `slots` applies it by node."""
        return self._most if self._most and not self._is_split else sys.maxsize

    def slots(self, avoid: Collection[Node]) -> list[Slot]:
        """Return the slots of the nodes that hold shards. Raise if there are nodes, and a shard on none."""
        slots, held = super().slots(avoid), self._shards.held
        nodes = list(dict.fromkeys(slot.node for slot in slots))
        if new := [node for node in nodes if node not in held]:
            self._shards.add(self.run_on(new, self._shards.survey_job, _SURVEY_SECONDS))
        if not nodes:
            return []
        self._require_all(nodes)
        usable = {
            node for node in nodes if held[node] == self._shards.all or (held[node] and not self._whole)
        }
        if not usable:
            raise DeixisError(
                "--stack compares the photos of all the indexes, so it needs a node that holds them all"
            )
        self._is_split |= any(held[node] != self._shards.all for node in usable)
        # Any node of a split index may be needed, so each gets its share of the actors, and at least one.
        share = max(1, self._most // len(usable)) if self._most and self._is_split else len(slots)
        return [slot for slot in slots if slot.node in usable and slot.number < share]

    def describe_shortage(self) -> str:
        folders = ", ".join(map(str, self._shards.folders))
        return f"none is ready to search {folders}; {super().describe_shortage()}"

    def _require_all(self, nodes: list[Node]) -> None:
        shards = self._shards
        if missing := shards.all.difference(*(shards.held[node] for node in nodes)):
            folders = ", ".join(str(shards.folders[shard]) for shard in sorted(missing))
            causes = "; ".join(
                f"{node.name} cannot search: {shards.faults(node, missing)}" for node in nodes[:3]
            )
            raise DeixisError(f"no live node holds {folders}, so every answer would be partial. {causes}")
