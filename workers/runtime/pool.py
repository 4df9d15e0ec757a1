"""Where workers can run, and the handle that a driver holds on each."""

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
    """Room for one worker."""

    node: Node
    number: int  # among the node's slots
    gpu: bool
    threads: int


class Handle(Protocol):
    def call(self, method: str, *arguments: object) -> Future[Any]:
        """The future fails only if the worker is lost."""
        ...

    def close(self) -> None:
        """Kill the worker, whatever it is doing."""
        ...


class Pool(Protocol):
    def slots(self, avoid: Collection[Node]) -> list[Slot]:
        """The room there is now, used or not, on all nodes but these."""
        ...

    def start(self, slot: Slot) -> Handle: ...

    def answers(self, node: Node) -> bool:
        """Whether a node is still there."""
        ...

    def shortage(self) -> str:
        """Why no worker may have started."""
        ...
