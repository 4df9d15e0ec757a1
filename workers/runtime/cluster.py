"""Starts a private Ray on this machine, or joins a cluster.

Left to its defaults, Ray listens on every interface and asks cloud metadata addresses who hosts it.
Preventing both rests on Ray's internals, so its version is pinned and a test checks the sockets.
"""

import logging
import os
import secrets
import socket
import sys
from collections.abc import Iterator, Mapping, MutableMapping
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from deixis.errors import DeixisError, UsageError
from deixis.workers.runtime.ray_cleanup import ray_temp_folder

_NO_OUTSIDE_TRAFFIC = {
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_USAGE_STATS_REPORT_URL": "http://127.0.0.1:9/",  # one report is posted even when disabled
    "RAY_ENABLE_AUTO_CONNECT": "0",  # else a stray call starts a Ray with the defaults
    "RAY_ENABLE_UV_RUN_RUNTIME_ENV": "0",  # else `uv run` uploads the current folder, photos included
}
_LOOPBACK = {"RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0"}  # whatever its name, it works on Linux too
_FAST_START = {
    "RAY_enable_metrics_collection": "0",
    "RAY_enable_worker_prestart": "0",
    "RAY_prestart_worker_first_driver": "0",
}
# Otherwise a process's title overwrites the environment by which `ray_cleanup` finds the process.
_KEEP_ENVIRONMENT = {"SPT_NOENV": "1"}
_OBJECT_STORE_BYTES = 200 * 2**20  # only features pass through it, never pixels


@contextmanager
def connect(address: str | None, cpus: int | None = None) -> Iterator[None]:
    """Connect this process to Ray for the length of the block.

    With no `address` this starts a Ray of `cpus` cores that only this process can reach. Its processes
    die with this one, however it ends. A program that has connected to Ray itself keeps its connection.
    """
    with ExitStack() as stack:
        stack.enter_context(_override(os.environ, _NO_OUTSIDE_TRAFFIC))
        import ray
        from ray._private import worker

        if not ray.is_initialized():
            # Ray would report dead workers on standard output, among the results.
            stack.enter_context(_override(worker.__dict__, {"_worker_logs_enabled": False}))
            if address is None or address == "local":
                folder = stack.enter_context(private())
                stack.callback(ray.shutdown, wait_for_processes=True)
                _start(folder, cpus)
            else:
                stack.enter_context(_settings({}))
                stack.callback(ray.shutdown)
                _join(address)
        yield


@contextmanager
def private() -> Iterator[Path]:
    """Make Ray nodes bind loopback and require a new token, and yield a folder for their files.

    Nodes must be started with HOME and RAY_TMPDIR set to that folder. Ray's metadata probe is skipped only
    where HOME holds a cluster configuration, and it runs in the background, so the folder outlives the start.
    """
    token = {"RAY_AUTH_MODE": "token", "RAY_AUTH_TOKEN": secrets.token_hex(32)}
    # TMPDIR is not used, since it can be too long for the path of a socket.
    parent = os.environ.get("RAY_TMPDIR", "/tmp")
    with ray_temp_folder(parent) as folder, _settings(_LOOPBACK | _FAST_START | _KEEP_ENVIRONMENT | token):
        (folder / "ray_bootstrap_config.yaml").write_text("{}")
        yield folder


@contextmanager
def _settings(variables: Mapping[str, str]) -> Iterator[None]:
    """Set variables for Ray's processes, and for this one, which may have read them at import already."""
    with _override(os.environ, _NO_OUTSIDE_TRAFFIC), ExitStack() as stack:
        from ray._private import auto_init_hook, ray_constants
        from ray._private.authentication_test_utils import reset_auth_token_state

        stack.callback(reset_auth_token_state)
        stack.enter_context(_override(os.environ, variables))
        stack.enter_context(_override(auto_init_hook.__dict__, {"enable_auto_connect": False}))
        stack.enter_context(_override(ray_constants.__dict__, {"RAY_ENABLE_UV_RUN_RUNTIME_ENV": False}))
        if _LOOPBACK.items() <= os.environ.items():
            stack.enter_context(_override(ray_constants.__dict__, {"ENABLE_RAY_CLUSTER": False}))
        reset_auth_token_state()
        yield


@contextmanager
def _override(names: MutableMapping[str, Any], values: Mapping[str, Any]) -> Iterator[None]:
    before = {name: names[name] for name in values if name in names}
    names.update(values)
    try:
        yield
    finally:
        for name in values.keys() - before.keys():
            names.pop(name, None)
        names.update(before)


def _start(folder: Path, cpus: int | None) -> None:
    home = str(Path.home())  # where the workers find the models and the S3 credentials
    with _override(os.environ, {"HOME": str(folder), "RAY_TMPDIR": str(folder)}):
        _init(
            "cannot start Ray on this machine",
            address="local",  # else Ray joins whichever cluster ran last
            num_cpus=cpus,
            num_gpus=0 if sys.platform == "darwin" else None,  # Ray would count Apple's, which has no CUDA
            include_dashboard=False,
            object_store_memory=_OBJECT_STORE_BYTES,
            runtime_env={"env_vars": {"HOME": home}},
            _temp_dir=str(folder),
        )


def _join(address: str) -> None:
    if address != "auto":
        _check_reachable(address)
    _init(f"cannot join the Ray cluster at {address}", address=address)


def _check_reachable(address: str) -> None:
    """Raise at once if nothing listens at the address. Ray itself would retry for minutes."""
    try:
        parts = urlsplit(f"//{address}")
        host, port = parts.hostname, parts.port
    except ValueError:
        host = port = None
    if not host or not port:
        raise UsageError(
            f"{address!r} is not a Ray address: on a node of the cluster, give `auto` or the head's HOST:PORT"
        )
    try:
        socket.create_connection((host, port), timeout=10).close()
    except OSError as error:
        raise DeixisError(f"no Ray cluster answers at {address}: {error.strerror or error}") from error


def _init(failure: str, **options: Any) -> None:
    import ray
    from ray.exceptions import AuthenticationError

    try:
        ray.init(log_to_driver=False, logging_level=logging.ERROR, **options)
    except AuthenticationError as error:
        raise DeixisError(f"{failure}: set RAY_AUTH_TOKEN to the cluster's token") from error
    except Exception as error:  # Ray raises the bare type when a node does not start
        raise DeixisError(f"{failure}: {' '.join(str(error).split())}") from error
