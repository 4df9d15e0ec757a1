"""Runs code in a child process that ends with its parent, however the parent ends.

A child keeps a crash from its caller, and keeps FAISS and PyTorch apart: on macOS each brings its own OpenMP,
and a process that loads both aborts. `multiprocessing` is not used, since it would run the caller's main
script again.
"""

import ctypes
import logging
import os
import pkgutil
import signal
import subprocess
import sys
import tempfile
import threading
import traceback
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import partial
from multiprocessing.connection import Connection, Pipe
from typing import IO, Any

from deixis.errors import DeixisError, UsageError

_PR_SET_PDEATHSIG = 1


class ChildError(DeixisError):
    """A child process crashed, or raised an exception that was not written for the user."""


def start_child(
    serve: Callable[[Connection], object],
    environment: Mapping[str, str] | None = None,
    stderr: IO[bytes] | None = None,
) -> tuple[subprocess.Popen[bytes], Connection]:
    """Start a process that calls `serve` with its end of a pipe, and return it with the other end."""
    ours, theirs = Pipe()
    with theirs:
        process = subprocess.Popen(
            [sys.executable, "-P", "-m", __name__, str(theirs.fileno())],
            env={**os.environ, "PYTHONPATH": os.pathsep.join(sys.path), **(environment or {})},
            pass_fds=[theirs.fileno()],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=stderr,
            start_new_session=True,  # Ctrl-C is the parent's to handle
        )
        ours.send(serve)
    return process, ours  # pyright: ignore[reportReturnType]


def stop_child(process: subprocess.Popen[bytes]) -> None:
    process.kill()
    with suppress(subprocess.TimeoutExpired):  # a process that is stuck on a dead mount cannot die yet
        process.wait(5)


def describe_exit(status: int) -> str:
    return (status < 0 and signal.strsignal(-status)) or f"exit status {status}"


def call_in_child(
    function: str, *arguments: object, environment: Mapping[str, str] | None = None, **keywords: Any
) -> Any:
    """Return the result of a function, named as `module:name`, which only the child imports.

    Keywords that are callbacks run in this process, as does logging. The child does not wait for them, and is
    killed if one raises. A DeixisError or OSError of the child is raised here, and any other as a ChildError.
    """
    callbacks = {name: value for name, value in keywords.items() if callable(value)}
    values = {name: value for name, value in keywords.items() if name not in callbacks}
    with tempfile.TemporaryFile() as stderr:
        process, pipe = start_child(_serve_call, environment, stderr)
        try:
            with suppress(OSError):  # the child has died, which receiving reports
                pipe.send((function, arguments, values, list(callbacks)))
            while True:
                match _receive(pipe, process, stderr):
                    case "callback", name, given:
                        callbacks[name](*given)
                    case "log", name, level, message:
                        logging.getLogger(name).log(level, "%s", message)
                    case "raised", error:
                        raise error
                    case "returned", result:
                        return result
        finally:
            stop_child(process)
            pipe.close()


def _receive(pipe: Connection, process: subprocess.Popen[bytes], stderr: IO[bytes]) -> Any:
    try:
        return pipe.recv()
    except (EOFError, OSError):
        ending = describe_exit(process.wait())
        stderr.seek(0)
        last_line = stderr.read().decode(errors="replace").strip().rpartition("\n")[2]
        raise ChildError(f"{last_line or 'a child process died'} ({ending})") from None


def _serve_call(pipe: Connection) -> None:
    function, arguments, values, callback_names = pipe.recv()
    sending = threading.Lock()

    def send(*message: object) -> None:
        with sending:
            pipe.send(message)

    def call_back(name: str, *given: object) -> None:
        send("callback", name, given)

    def exit_with_parent() -> None:
        pipe.poll(None)  # the parent sends nothing more, so this waits for its end to close
        os._exit(1)

    class Relay(logging.Handler):
        def emit(self, record: logging.LogRecord) -> None:
            send("log", record.name, record.levelno, record.getMessage())

    threading.Thread(target=exit_with_parent, daemon=True).start()
    logging.getLogger("deixis").addHandler(Relay())
    logging.getLogger("deixis").setLevel(logging.INFO)
    callbacks = {name: partial(call_back, name) for name in callback_names}
    try:
        send("returned", pkgutil.resolve_name(function)(*arguments, **values, **callbacks))
    except Exception as error:
        send("raised", _portable(error))


def _portable(error: Exception) -> Exception:
    """Return the error as a type that the parent can unpickle without importing the child's libraries."""
    if isinstance(error, DeixisError):
        return (UsageError if isinstance(error, UsageError) else DeixisError)(str(error))
    if isinstance(error, OSError) and error.errno:
        return OSError(error.errno, error.strerror, error.filename)
    first_line = str(error).strip().partition("\n")[0]
    portable = ChildError(f"{type(error).__name__}: {first_line}")
    portable.add_note("".join(traceback.format_exception(error)))
    return portable


if __name__ == "__main__":
    if sys.platform == "linux":  # code that hangs with the GIL would never see the pipe close
        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
    with suppress(EOFError, OSError):
        connection = Connection(int(sys.argv[1]))
        connection.recv()(connection)
    os._exit(0)  # exit without waiting for a thread that hangs
