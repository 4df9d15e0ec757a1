"""Workers as Ray actors: one on each GPU of the cluster or, if it has none, on each core."""

from collections.abc import Collection, Iterator
from concurrent.futures import Future
from typing import Any

import ray
from ray.exceptions import RayError
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from deixis.workers.runtime.pool import Node, Slot

_MEMORY = 2**30  # that an actor takes; on a node with less for each core, actors share out the cores
_GPU_CORES = 16  # enough to decode for one card
_CALLS = 8  # that an actor serves at once


class Actor:
    def __init__(self, actor: Any) -> None:
        self._actor = actor

    def call(self, method: str, *arguments: object) -> Future[Any]:
        return getattr(self._actor, method).remote(*arguments).future()

    def close(self) -> None:
        ray.kill(self._actor)


class ActorPool:
    """Makes `kind(recipe, gpu, threads)` on the Ray that this process is connected to."""

    def __init__(self, kind: type, recipe: object, gpus: bool = True) -> None:
        self._unused = {} if gpus else {"GPU": 0.0}
        self._kind: Any = ray.remote(kind)
        self._recipe = ray.put(recipe)

    def slots(self, avoid: Collection[Node]) -> list[Slot]:
        nodes = [(node, room | self._unused) for node, room in _nodes() if node not in avoid]
        slots = [slot for node, room in nodes for slot in _slots(node, room)]
        return [slot for slot in slots if slot.gpu] or slots

    def start(self, slot: Slot) -> Actor:
        # Pinned, so that a failure has a node to its name. The driver restarts it, and not Ray.
        options = self._kind.options(
            num_cpus=0 if slot.gpu else slot.threads,  # a GPU node may offer Ray no cores at all
            num_gpus=int(slot.gpu),
            max_concurrency=_CALLS,
            scheduling_strategy=_on(slot.node),
        )
        return Actor(options.remote(self._recipe, slot.gpu, slot.threads))

    def answers(self, node: Node) -> bool:
        # Ray lists a node as alive for a while after it went, so only a task can tell.
        task: Any = ray.remote(lambda: True)
        try:
            return ray.get(task.options(num_cpus=0, scheduling_strategy=_on(node)).remote(), timeout=30)
        except RayError:
            return False

    def shortage(self) -> str:
        return "; ".join(
            f"{node.name} has none of its {'GPUs' if room.get('GPU') else 'CPUs'} free"
            if any(_slots(node, room))
            else f"{node.name} offers no CPU or GPU"
            for node, room in _nodes()
        )


def _on(node: Node) -> NodeAffinitySchedulingStrategy:
    return NodeAffinitySchedulingStrategy(node.id, soft=False)


def _nodes() -> Iterator[tuple[Node, dict[str, float]]]:
    """Each living node, and its resources."""
    for node in ray.nodes():
        if node["Alive"]:
            name = f"node {node['NodeManagerHostname']} ({node['NodeManagerAddress']}, {node['NodeID'][:8]})"
            yield Node(node["NodeID"], name), node["Resources"]


def _slots(node: Node, room: dict[str, float]) -> Iterator[Slot]:
    cores, gpus = int(room.get("CPU", 0)), int(room.get("GPU", 0))
    count = gpus or min(cores, max(1, int(room.get("memory", 0) // _MEMORY)))
    for number in range(count):
        share = (cores + number) // count
        yield Slot(node, number, bool(gpus), min(max(share, 1), _GPU_CORES) if gpus else share)
