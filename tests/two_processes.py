"""A pytest plugin that keeps FAISS and PyTorch in different processes, since macOS aborts one that has both.

The test modules that import `torch` or `transformers` run meanwhile, in a second pytest process whose results
are reported last. If only such modules were asked for, there is no second process.
"""

import json
import os
import re
import subprocess
import sys
import tempfile

import pytest

_IMPORTS_PYTORCH = re.compile(r"^\s*(import|from) (torch|transformers)", re.MULTILINE)
_SECOND_PROCESS = "DEIXIS_TEST_REPORTS"  # holds the descriptor to which that process writes its reports


def pytest_configure(config):
    paths = [config.invocation_params.dir / argument.partition("::")[0] for argument in config.args]
    kinds = {_needs_pytorch(module) for path in paths for module in (path, *path.rglob("test_*.py"))}
    descriptor = os.environ.pop(_SECOND_PROCESS, None)
    pytorch = bool(descriptor) or kinds - {None} == {True}
    config.args = [
        argument
        for argument, path in zip(config.args, paths, strict=True)
        if _needs_pytorch(path) in (None, pytorch)
    ]
    config.pluginmanager.register(OneLibrary(pytorch))
    if descriptor:
        config.pluginmanager.register(ReportSender(config, int(descriptor)))
    elif not pytorch and True in kinds and not hasattr(config, "workerinput"):  # not in xdist's workers
        config.pluginmanager.register(SecondProcess())


def _needs_pytorch(path):
    """Return whether a test module imports PyTorch, or None if the path is not a test module."""
    if not (path.match("test_*.py") and path.is_file()):
        return None
    return bool(_IMPORTS_PYTORCH.search(path.read_text(encoding="utf-8")))


class OneLibrary:
    """Collects only this process's modules, and fails the first test after which it has the other library."""

    def __init__(self, pytorch):
        self._pytorch, self._forbidden = pytorch, "faiss" if pytorch else "torch"

    def pytest_ignore_collect(self, collection_path):
        return _needs_pytorch(collection_path) is (not self._pytorch) or None

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_teardown(self):
        yield
        if self._forbidden in sys.modules:
            name, self._forbidden = self._forbidden, None
            rule = "A module that needs PyTorch imports `torch` itself, and leaves FAISS to child processes."
            pytest.fail(f"This test, or importing a test module, loaded {name}. {rule}", pytrace=False)


class SecondProcess:
    @pytest.hookimpl(wrapper=True)
    def pytest_runtestloop(self, session):
        config = session.config
        with (
            tempfile.TemporaryDirectory() as folder,
            tempfile.TemporaryFile("w+") as output,
            tempfile.TemporaryFile("w+") as reports,
        ):
            options = [f"--basetemp={folder}", *["-n0"] * config.pluginmanager.hasplugin("xdist")]
            with subprocess.Popen(
                [sys.executable, "-P", "-m", "pytest", *config.invocation_params.args, *options],
                cwd=config.invocation_params.dir,
                env=os.environ | {_SECOND_PROCESS: str(reports.fileno())},
                pass_fds=[reports.fileno()],
                stdout=None if config.option.collectonly else output,
                stderr=subprocess.STDOUT,
            ) as second:
                try:
                    yield
                    second.wait()
                finally:
                    second.kill()  # if the other tests have stopped early
            reports.seek(0)
            for line in reports:
                _replay(session, json.loads(line))
            if second.returncode not in (0, pytest.ExitCode.NO_TESTS_COLLECTED):
                session.testsfailed = session.testsfailed or 1
                if second.returncode != pytest.ExitCode.TESTS_FAILED:
                    output.seek(0)
                    print(f"\nThe tests that need PyTorch did not finish:\n{output.read()}")
        return True


def _replay(session, message):
    if isinstance(message, int):
        session.testscollected += message
        return
    hook = session.config.hook
    report = hook.pytest_report_from_serializable(config=session.config, data=message)
    if report.skipped and isinstance(report.longrepr, list):  # JSON has no tuples
        report.longrepr = tuple(report.longrepr)
    if report.when == "setup":
        hook.pytest_runtest_logstart(nodeid=report.nodeid, location=tuple(report.location))
    hook.pytest_runtest_logreport(report=report)


class ReportSender:
    """Writes the number of tests and then each report, as lines of JSON."""

    def __init__(self, config, descriptor):
        os.set_inheritable(descriptor, False)
        self._config, self._reports = config, os.fdopen(descriptor, "w", buffering=1)

    def pytest_collection_finish(self, session):
        print(len(session.items), file=self._reports)

    def pytest_runtest_logreport(self, report):
        message = self._config.hook.pytest_report_to_serializable(config=self._config, report=report)
        print(json.dumps(message), file=self._reports)
