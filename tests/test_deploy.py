"""The deployment files repeat facts about the package, and must not drift from them."""

import os
import shlex
import subprocess
import sys
import tomllib
from importlib.metadata import version
from pathlib import Path

import pytest
import typer
import yaml

from deixis.cli.app import app

ROOT = Path(__file__).parents[1]
_, JOB = yaml.safe_load_all((ROOT / "deploy/rayjob.yaml").read_text())
CLUSTER = JOB["spec"]["rayClusterSpec"]
SERVICES = yaml.safe_load((ROOT / "deploy/compose.yaml").read_text())["services"]


def mounts(group):
    [container] = group["template"]["spec"]["containers"]
    return {mount["mountPath"]: mount.get("readOnly", False) for mount in container["volumeMounts"]}


def options(program, name, *arguments):
    return typer.main.get_command(app).commands[name].make_context(program, list(arguments)).params


def test_the_job_runs_a_real_command_on_what_it_mounts():
    given = options(*shlex.split(JOB["spec"]["entrypoint"]))
    read_only_photos = dict.fromkeys(given["sources"], True)
    assert mounts(CLUSTER["headGroupSpec"]) == read_only_photos | {str(given["index"]): False}
    assert [mounts(group) for group in CLUSTER["workerGroupSpecs"]] == [read_only_photos]


def test_the_job_names_the_ray_that_is_installed():
    assert CLUSTER["rayVersion"].split(".")[:2] == version("ray").split(".")[:2]


def test_the_image_gets_every_package():
    packages = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["setuptools"]["packages"]
    allowed = (ROOT / "deploy/Dockerfile.dockerignore").read_text().split("\n")
    assert {f"!{name.split('.')[1]}" for name in packages if "." in name} <= set(allowed)


def test_compose_watches_read_only_photos_and_publishes_its_server_on_loopback():
    indexer, server = (options(*SERVICES[name]["command"]) for name in ("indexer", "server"))
    assert indexer["watch"]
    assert SERVICES["server"]["ports"] == [f"127.0.0.1:{server['port']}:{server['port']}"]
    assert SERVICES["server"]["environment"]["DEIXIS_TOKEN"].startswith("${DEIXIS_TOKEN:?")
    for service in SERVICES.values():
        read_only = {volume["target"]: volume.get("read_only", False) for volume in service["volumes"]}
        assert read_only == dict.fromkeys(indexer["sources"], True) | {"/index": False}


@pytest.mark.parametrize("addresses", [["127.0.0.1"], ["127.0.0.2", "127.0.0.1"]], ids=["head", "worker"])
def test_a_node_keeps_its_files_in_a_private_folder_or_does_not_start(addresses, tmp_path):
    (tmp_path / "ray").write_text('#!/bin/sh\necho "$@"')
    (tmp_path / "ray").chmod(0o700)
    settings = {"PATH": f"{tmp_path}:{os.defpath}", "RAY_AUTH_TOKEN": "x"}
    settings |= dict.fromkeys(["HOME", "RAY_TMPDIR"], str(tmp_path))
    private = tmp_path / f"deixis-{os.getuid()}"

    def start():
        command = [ROOT / "deploy/start-node.sh", *addresses]
        return subprocess.run(command, env=settings, capture_output=True, text=True)

    for _ in ("first", "again"):
        assert f"--temp-dir {private}/ray" in start().stdout
    assert private.stat().st_mode & 0o777 == 0o700
    private.chmod(0o777)
    assert (start().returncode, start().stdout) == (1, "")
    private.chmod(0o700)
    private.symlink_to(private.rename(tmp_path / "elsewhere"))
    assert "only you can open" in start().stderr


def test_windows_is_refused_in_one_line_before_an_import_can_fail():
    def run(code):
        windows = "import sys; sys.modules['fcntl'] = None; sys.platform = 'win32'; "
        return subprocess.run([sys.executable, "-c", windows + code], capture_output=True, text=True)

    command = run("from deixis.cli.app import main")
    [line] = command.stderr.splitlines()
    assert command.returncode == 1 and line.startswith("deixis: ") and "WSL" in line
    assert "DeixisError: Windows is not supported" in run("from deixis import Engine").stderr
