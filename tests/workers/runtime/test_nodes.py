"""Indexing on a real Ray cluster of several nodes."""

import os
from concurrent.futures import Future
from contextlib import closing
from types import SimpleNamespace

import pytest
from standins import CRASHES_DECODER, StandIn, contents, index, put_photo, put_photos

from deixis.errors import DeixisError
from deixis.indexer.store.reader import Store
from deixis.workers.runtime.cluster import connect
from deixis.workers.runtime.pool import Node, Slot
from deixis.workers.runtime.supervisor import WorkerSupervisor


def test_a_node_leaves_and_another_joins_with_the_results_of_one_machine(ray_cluster, tmp_path):
    root, notices, joined = tmp_path / "photos", [], []
    put_photos(root, 23)
    put_photo(root / "005 bad.png", 99, CRASHES_DECODER)
    first = ray_cluster.add_node()

    def replace_the_node(stage, done, total):
        if stage == "Indexing" and done >= 3 and not joined:
            ray_cluster.remove_node(first)
            joined.append(ray_cluster.add_node(num_cpus=2))

    options = {"progress": replace_the_node, "notify": notices.append, "model": StandIn(delay=0.2)}
    summary = index(root, tmp_path / "cluster", address=ray_cluster.address, **options)
    assert (summary.added, summary.reused, summary.dismissed_nodes) == (23, 0, {})
    assert [failure.path for failure in summary.failures] == [str(root / "005 bad.png")]
    assert any(joined[0].node_id[:8] in notice and "has joined" in notice for notice in notices)
    assert Store.open(tmp_path / "cluster").end() == 23
    index(root, tmp_path / "alone")
    assert contents(tmp_path / "cluster") == contents(tmp_path / "alone")


def test_nodes_that_cannot_work_are_named_and_no_photo_is_blamed(ray_cluster, tmp_path):
    root, folder = tmp_path / "photos", tmp_path / "index"
    put_photos(root, 8)

    def failure(source, **options):
        with pytest.raises(DeixisError) as caught:
            index(source, folder, address=ray_cluster.address, **options)
        assert not folder.exists()
        return str(caught.value)

    with connect(ray_cluster.address):
        assert "offers no CPU or GPU" in failure(root, wait=1)

        # With one worker allowed, the GPU of this node is tried before the sound node that joins below.
        failed_nodes = ray_cluster.add_node(num_cpus=0, num_gpus=1, env_vars={"STAND_IN": "missing"})
        assert f"{failed_nodes.node_id[:8]}) cannot load the model: the weights are missing" in failure(root)

        # A path that leads to the photos in this process alone.
        descriptor = os.open(root, os.O_RDONLY)
        private = f"/proc/self/fd/{descriptor}"
        message = failure(private)
        os.close(descriptor)
        assert f"{failed_nodes.node_id[:8]}) cannot read {private}/00" in message

        ray_cluster.add_node()
        summary = index(root, folder, address=ray_cluster.address, workers=1)
    assert (summary.added, summary.failed) == (8, 0)
    assert [failed_nodes.node_id[:8] in name for name in summary.dismissed_nodes] == [True]


def test_a_big_node_that_left_is_waited_out_and_not_called_broken():
    """Ray goes on listing a lost node for a while, and every start on it fails."""
    lost, new = Node("1", "the lost node"), Node("2", "its replacement")
    listed, notices = [lost], []

    def start(slot):
        answer = Future()
        answer.set_exception(OSError("gone")) if slot.node == lost else answer.set_result(None)
        return SimpleNamespace(call=lambda _: answer, close=lambda: None)

    def slots(avoid):
        return [Slot(node, number, False, 1) for node in listed if node not in avoid for number in range(16)]

    pool = SimpleNamespace(
        slots=slots, start=start, is_reachable=lambda node: node != lost, describe_shortage=str
    )
    with closing(WorkerSupervisor(pool, 16, 60, notices.append)) as supervisor:
        while not notices:
            supervisor.step()
        listed[:] = [new]
        while not supervisor.ready():
            supervisor.step()
        assert (supervisor.failed_nodes(), notices[-1]) == ({}, "its replacement has joined")
