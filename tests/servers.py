"""Real servers for tests, on loopback only: a multi-node Ray cluster and an S3 store."""

import json
import os
import secrets
import shutil
import socket
import subprocess
import time
from contextlib import ExitStack
from pathlib import Path
from unittest.mock import patch

import pytest

from deixis.indexer.sources.locations import reading
from deixis.workers.runtime.cluster import private

# Further key ids of the S3 store, with what each may do under `photos/` in a bucket. All share one secret.
LIMITED_KEYS = {"EDITOR": ["List", "Read", "Write"], "VIEWER": ["List", "Read"], "LISTER": ["List"]}


class RayCluster:
    """A head with no cores of its own, so that all work lands on nodes that a test can remove."""

    def __init__(self, folder):
        from ray.cluster_utils import Cluster

        self._cluster = Cluster()
        # The head alone probes for cloud metadata, unless its HOME holds a configuration.
        with patch.dict(os.environ, HOME=str(folder), RAY_TMPDIR=str(folder)):
            self._cluster.add_node(num_cpus=0, include_dashboard=False)
        self.address = self._cluster.address
        self.env = dict(os.environ)  # with the token, for drivers in other processes

    def add_node(self, num_cpus=1, num_gpus=0, **options):
        """`options` are those of a Ray node, such as `env_vars` or `resources`."""
        return self._cluster.add_node(num_cpus=num_cpus, num_gpus=num_gpus, **options)

    def remove_node(self, node):
        self._cluster.remove_node(node, allow_graceful=False)

    def close(self):
        for node in sorted(self._cluster.list_all_nodes(), key=lambda node: node.head):
            self.remove_node(node)


@pytest.fixture
def ray_cluster():
    with private() as folder:
        cluster = RayCluster(folder)
        yield cluster
        cluster.close()


def free_ports(count):
    with ExitStack() as stack:
        sockets = [stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(count)]
        return [listener.getsockname()[1] for listener in sockets]


@pytest.fixture(scope="session")
def s3_server(tmp_path_factory):
    """SeaweedFS, as the environment variables that reach it."""
    if shutil.which("weed") is None:
        pytest.skip("SeaweedFS (`weed`) is not on PATH")
    folder = tmp_path_factory.mktemp("seaweedfs")
    key, secret = "TESTKEY" + secrets.token_hex(6), secrets.token_hex(20)
    identity = {
        "name": "tests",
        "credentials": [{"accessKey": key, "secretKey": secret}],
        "actions": ["Admin"],
    }
    limited = [
        {
            "name": name,
            "credentials": [{"accessKey": name, "secretKey": secret}],
            "actions": [f"{action}:photos-*/photos/*" for action in actions],
        }
        for name, actions in LIMITED_KEYS.items()
    ]
    (folder / "s3.json").write_text(json.dumps({"identities": [identity, *limited]}))
    flags = [f"-{part}.port{grpc}" for part in ("s3", "master", "volume", "filer") for grpc in ("", ".grpc")]
    ports = dict(zip(flags, free_ports(len(flags)), strict=True))
    command = [
        *("weed", "server", "-s3", "-dir=.", "-ip=127.0.0.1", "-ip.bind=127.0.0.1"),
        *("-s3.config=s3.json", "-s3.port.iceberg=0", "-master.volumeSizeLimitMB=64", "-volume.max=2000"),
        *("-master.telemetry=false", "-master.raftHashicorp", "-volume.minFreeSpace=0"),
        *(f"{flag}={port}" for flag, port in ports.items()),
    ]
    with (
        (folder / "log").open("wb") as log,
        subprocess.Popen(command, cwd=folder, stdout=log, stderr=log) as server,
    ):
        try:
            wait_for_port(ports["-s3.port"], server, folder / "log")
            yield {
                "AWS_ENDPOINT_URL": f"http://127.0.0.1:{ports['-s3.port']}",
                "AWS_ACCESS_KEY_ID": key,
                "AWS_SECRET_ACCESS_KEY": secret,
                "AWS_REGION": "us-east-1",
                "AWS_EC2_METADATA_DISABLED": "true",
            }
        finally:
            server.kill()
            for port in ports.values():
                for leftover in Path("/tmp").glob(f"seaweedfs-*-{port}.sock"):
                    leftover.unlink()


def wait_for_port(port, server, log):
    deadline = time.monotonic() + 90
    while server.poll() is None and time.monotonic() < deadline:
        with socket.socket() as probe:
            if probe.connect_ex(("127.0.0.1", port)) == 0:
                return
        time.sleep(0.1)
    pytest.fail(f"SeaweedFS did not start:\n{log.read_text()[-2000:]}")


@pytest.fixture
def s3(s3_server, monkeypatch):
    """The address of a new, empty bucket, with the environment set to reach it."""
    for name in [name for name in os.environ if name.startswith("AWS_")]:
        monkeypatch.delenv(name)
    for name, value in s3_server.items():
        monkeypatch.setenv(name, value)
    bucket = f"photos-{secrets.token_hex(4)}"
    s3_client(allow_bucket_creation=True).create_dir(bucket)
    return f"s3://{bucket}"


def s3_client(**options):
    """For a test that uses `s3` to change its bucket, as another program would."""
    from pyarrow import fs

    endpoint, region = os.environ["AWS_ENDPOINT_URL"], os.environ["AWS_REGION"]
    return fs.S3FileSystem(endpoint_override=endpoint, region=region, **options)


def read_file(path):
    """Return the bytes of a local file or an S3 object."""
    with reading(path) as file:
        return file.read()
