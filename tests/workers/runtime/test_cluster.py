import ipaddress
import json
import os
import socket
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import psutil
import pytest

from deixis.errors import DeixisError, UsageError
from deixis.workers.runtime.cluster import connect

# Ray is imported first and the environment asks for the worst, as a careless host program might.
DRIVER = """
import ctypes, json, os, sys
import ray
from deixis.workers.runtime.cluster import connect

@ray.remote(num_cpus=1)
class Worker:
    def environment(self):
        return {name: os.environ[name] for name in ("HOME", "RAY_AUTH_MODE")}
    def die(self):
        os.kill(os.getpid(), 9)
    def hang(self):
        ctypes.PyDLL(None).sleep(600)  # holding the GIL, as a stuck decoder does

with connect(None, cpus=2):
    worker, doomed = Worker.remote(), Worker.remote()
    ray.wait([doomed.die.remote()])
    seen = ray.get(worker.environment.remote())
    worker.hang.remote()
    print(json.dumps(seen), flush=True)
    sys.stdin.read()
"""


def test_a_local_run_is_private_and_dies_with_its_driver():
    scratch = Path(tempfile.mkdtemp(dir="/tmp"))  # socket paths must be short
    careless = {"RAY_AUTH_MODE": "disabled", "RAY_ADDRESS": "127.0.0.1:1", "RAY_TMPDIR": str(scratch)}
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with psutil.Popen([sys.executable, "-c", DRIVER], env=os.environ | careless, **pipes) as driver:
        try:
            assert json.loads(driver.stdout.readline()) == {
                "HOME": str(Path.home()),
                "RAY_AUTH_MODE": "token",
            }
            family = driver.children(recursive=True)
            alive = [process for process in [driver, *family] if is_running(process)]
            sockets = [link for process in alive for link in process.net_connections("inet")]
            assert sum(link.status == psutil.CONN_LISTEN for link in sockets) >= 4
            assert all(is_loopback(end.ip) for link in sockets for end in (link.laddr, link.raddr) if end)
            (reporter,) = [process for process in alive if "UsageStatsHead" in " ".join(process.cmdline())]
            assert Path(reporter.environ()["HOME"], "ray_bootstrap_config.yaml").is_file()
        finally:
            driver.kill()
        assert driver.stdout.read() == b""  # not a word about the dead worker
    for _ in range(40):
        if not (family := list(filter(is_running, family))):
            break
        psutil.wait_procs(family, timeout=0.5)
    assert [process.cmdline() for process in family] == []
    assert list(scratch.iterdir()) == []
    scratch.rmdir()


def test_a_driver_killed_as_its_workers_start_leaves_none():
    """Such a worker has its user's HOME already, and neither its title nor its log yet."""
    with psutil.Popen([sys.executable, "-c", DRIVER], stdin=subprocess.PIPE) as driver:
        while not (starting := list(filter(is_starting_worker, driver.children(recursive=True)))):
            assert driver.poll() is None
            time.sleep(0.02)
        driver.kill()
    for _ in range(200):
        if not is_running(starting[0]):
            return
        time.sleep(0.1)
    starting[0].kill()
    pytest.fail("the worker was left behind")


def is_starting_worker(process):
    try:
        script, home = " ".join(process.cmdline()[:3]), process.environ()["HOME"]
        return "default_worker.py" in script and home == str(Path.home())
    except (psutil.Error, KeyError):
        return False


def is_running(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def is_loopback(text):
    address = ipaddress.ip_address(text)
    return (getattr(address, "ipv4_mapped", None) or address).is_loopback


def test_joining_takes_the_token_and_leaves_the_cluster_running(ray_cluster, monkeypatch):
    import ray

    node = ray_cluster.add_node()
    with monkeypatch.context() as wrong:
        wrong.setenv("RAY_AUTH_TOKEN", "not-the-token")
        with pytest.raises(DeixisError, match="set RAY_AUTH_TOKEN"), connect(ray_cluster.address):
            pass
    with connect(ray_cluster.address):
        with connect(None):  # a program's own connection is used as it is
            pass
        where = ray.remote(lambda: ray.get_runtime_context().get_node_id())
        assert ray.get(where.remote()) == node.node_id
    assert not ray.is_initialized()
    assert node.remaining_processes_alive()


def test_a_dead_address_is_refused_at_once():
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{closed.getsockname()[1]}"
        with pytest.raises(DeixisError, match=f"no Ray cluster answers at {address}"), connect(address):
            pass


@pytest.mark.parametrize(
    "address", ["", "localhost", "localhost:port", "http://localhost:8265", "ray://localhost:1"]
)
def test_a_malformed_address_is_bad_usage(address):
    with pytest.raises(UsageError, match="HOST:PORT"), connect(address):
        pass
