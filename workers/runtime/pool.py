"""The interface of a pool, which says where workers can run and starts them there."""

from collections.abc import Collection
from concurrent.futures import Future
from dataclasses import dataclass
from typing import Any, Protocol


@dataclass(frozen=True)
class Node:
    id: str
    name: str  # for messages


@dataclass(frozen=True)
class Slot:
    """The resources for one worker on a node."""

    node: Node
    number: int  # among the node's slots
    gpu: bool
    threads: int


class WorkerHandle(Protocol):
    def call(self, method: str, *arguments: object) -> Future[Any]:
        """Call a method of the worker. The future fails only if the worker is lost."""
        ...

    def close(self) -> None:
        """Kill the worker, whatever it is doing."""
        ...


class Pool(Protocol):
    def slots(self, avoid: Collection[Node]) -> list[Slot]:
        """Return the slots, used or free, of all nodes but those in `avoid`."""
        ...

    def start(self, slot: Slot) -> WorkerHandle: ...

    def give_up_gpu(self, slot: Slot) -> None:
        """Stop offering this GPU's slot. Once a node has none left, offer its cores."""
        ...

    def is_reachable(self, node: Node) -> bool:
        """Return whether a node is still there."""
        ...

    def describe_shortage(self) -> str:
        """Return the likely reason why no worker has started, for a message."""
        ...
