"""Runs workers as Ray actors: one on each GPU of a node or, if it has none that works, on each of its cores.

Ray also counts Apple's, AMD's and Intel's GPUs, and cards that PyTorch has no kernels for. Only a worker that
tries one can tell.
"""

from collections.abc import Callable, Collection, Iterable, Iterator
from concurrent.futures import Future
from typing import Any

import ray
from ray.exceptions import RayError
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from deixis.workers.runtime.pool import Node, Slot

_ACTOR_BYTES = 2**30  # a node with less memory for each core runs fewer actors, which share its cores
_GPU_CORES = 16  # enough to decode for one card
_CONCURRENT_CALLS = 8


class ActorHandle:
    def __init__(self, actor: Any) -> None:
        self._actor = actor

    def call(self, method: str, *arguments: object) -> Future[Any]:
        return getattr(self._actor, method).remote(*arguments).future()

    def close(self) -> None:
        ray.kill(self._actor)


class ActorPool:
    """Starts `worker_class(config, gpu, threads)` on the Ray that this process is connected to."""

    def __init__(self, worker_class: type, config: object, gpus: bool = True) -> None:
        self._gpus, self._failed_gpus = gpus, set[Slot]()
        self._worker_class: Any = ray.remote(worker_class)
        self._config = ray.put(config)

    def slots(self, avoid: Collection[Node]) -> list[Slot]:
        nodes = [(node, resources) for node, resources in _nodes() if node not in avoid]
        return [slot for node, resources in nodes for slot in self._node_slots(node, resources)]

    def give_up_gpu(self, slot: Slot) -> None:
        self._failed_gpus.add(slot)

    def start(self, slot: Slot) -> ActorHandle:
        # Pinning lets a failure be traced to a node. The supervisor restarts the actor; Ray does not.
        options = self._worker_class.options(
            num_cpus=0 if slot.gpu else slot.threads,  # a GPU node may offer Ray no cores at all
            num_gpus=int(slot.gpu),
            max_concurrency=_CONCURRENT_CALLS,
            scheduling_strategy=_pinned_to(slot.node),
        )
        return ActorHandle(options.remote(self._config, slot.gpu, slot.threads))

    def is_reachable(self, node: Node) -> bool:
        # Ray lists a node as alive for a while after it went, so only a task can tell.
        return self.run_on([node], lambda: True, 30)[node] is True

    def run_on[T](self, nodes: Iterable[Node], job: Callable[[], T], seconds: float) -> dict[Node, T | str]:
        """Run a job on each node at once, needing no free core. Return its result, or why there is none."""
        task: Any = ray.remote(lambda: job())
        started = {
            node: task.options(num_cpus=0, scheduling_strategy=_pinned_to(node)).remote() for node in nodes
        }
        results: dict[Node, T | str] = {}
        for node, result in started.items():
            try:
                results[node] = ray.get(result, timeout=seconds)
            except RayError as error:
                results[node] = str(error).strip().rpartition("\n")[2]
        return results

    def describe_shortage(self) -> str:
        offered = {node: self._node_slots(node, resources) for node, resources in _nodes()}
        return "; ".join(
            f"{node.name} has none of its {'GPUs' if slots[0].gpu else 'CPUs'} free"
            if slots
            else f"{node.name} offers no CPU or GPU"
            for node, slots in offered.items()
        )

    def _node_slots(self, node: Node, resources: dict[str, float]) -> list[Slot]:
        gpu_slots = [slot for slot in _gpu_slots(node, resources) if slot not in self._failed_gpus]
        return gpu_slots if self._gpus and gpu_slots else _core_slots(node, resources)


def _pinned_to(node: Node) -> NodeAffinitySchedulingStrategy:
    return NodeAffinitySchedulingStrategy(node.id, soft=False)


def _nodes() -> Iterator[tuple[Node, dict[str, float]]]:
    """Yield each living node with its resources."""
    for node in ray.nodes():
        if node["Alive"]:
            name = f"node {node['NodeManagerHostname']} ({node['NodeManagerAddress']}, {node['NodeID'][:8]})"
            yield Node(node["NodeID"], name), node["Resources"]


def _gpu_slots(node: Node, resources: dict[str, float]) -> list[Slot]:
    cores, count = int(resources.get("CPU", 0)), int(resources.get("GPU", 0))
    shares = (min(max((cores + number) // count, 1), _GPU_CORES) for number in range(count))
    return [Slot(node, number, True, share) for number, share in enumerate(shares)]


def _core_slots(node: Node, resources: dict[str, float]) -> list[Slot]:
    cores = int(resources.get("CPU", 0))
    count = min(cores, max(1, int(resources.get("memory", 0) // _ACTOR_BYTES)))
    return [Slot(node, number, False, (cores + number) // count) for number in range(count)]
