"""A worker in a plain child process, for work that should not wait for Ray to start.

A decoder that hangs or crashes still takes only this process with it.
"""

import ctypes
import itertools
import os
import signal
import subprocess
import sys
import threading
import traceback
from collections.abc import Collection
from concurrent.futures import Future
from contextlib import suppress
from multiprocessing.connection import Connection, Pipe
from typing import Any

from deixis.hardware import may_have_gpu
from deixis.workers.runtime.pool import Node, Slot

_HERE = Node("local", "this machine")
_PR_SET_PDEATHSIG = 1


class ChildPool:
    """Makes one `kind(recipe, gpu, threads)`, with all the threads."""

    def __init__(self, kind: type, recipe: object, threads: int) -> None:
        self._kind, self._recipe = kind, recipe
        self._slot = Slot(_HERE, 0, may_have_gpu(), threads)

    def slots(self, avoid: Collection[Node]) -> list[Slot]:
        return [] if _HERE in avoid else [self._slot]

    def start(self, slot: Slot) -> "Child":
        return Child(self._kind, self._recipe, slot.gpu, slot.threads)

    def answers(self, node: Node) -> bool:
        return True

    def shortage(self) -> str:
        return f"{_HERE.name} is too busy"


class Child:
    """The driver's end. The process exits when this end closes, however the driver dies."""

    def __init__(self, kind: type, *arguments: object) -> None:
        self._pipe, theirs = Pipe()
        # Not `multiprocessing`, which would run the caller's main script again.
        with theirs:
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-m", __name__, str(theirs.fileno())],
                env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)},
                pass_fds=[theirs.fileno()],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                start_new_session=True,  # Ctrl-C is the driver's to handle
            )
        self._tickets = itertools.count()
        self._waiting: dict[int, Future[Any]] = {}
        self._ended: str | None = None
        self._lock = threading.Lock()
        self._send((kind, arguments))
        threading.Thread(target=self._listen, daemon=True).start()

    def call(self, method: str, *arguments: object) -> Future[Any]:
        future: Future[Any] = Future()
        ticket = next(self._tickets)
        with self._lock:
            if self._ended:
                future.set_exception(ChildProcessError(self._ended))
                return future
            self._waiting[ticket] = future
        self._send((ticket, method, arguments))
        return future

    def close(self) -> None:
        self._process.kill()
        # A process that is stuck on a dead mount cannot die yet.
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(5)

    def _send(self, message: object) -> None:
        with suppress(OSError):  # the listener reports the death
            self._pipe.send(message)

    def _listen(self) -> None:
        with suppress(EOFError, OSError):
            while True:
                ticket, result = self._pipe.recv()
                self._waiting.pop(ticket).set_result(result)
        status = self._process.wait()
        with self._lock:
            self._ended = signal.strsignal(-status) if status < 0 else f"exit status {status}"
        self._pipe.close()
        for future in self._waiting.values():
            future.set_exception(ChildProcessError(self._ended))


def _serve(pipe: Connection) -> None:
    kind, arguments = pipe.recv()
    worker, sending = kind(*arguments), threading.Lock()

    def answer(ticket: int, method: str, arguments: tuple[object, ...]) -> None:
        try:
            result = getattr(worker, method)(*arguments)
        except BaseException:
            traceback.print_exc()
            os._exit(1)
        with sending, suppress(OSError):
            pipe.send((ticket, result))

    while True:
        threading.Thread(target=answer, args=pipe.recv(), daemon=True).start()


if __name__ == "__main__":
    if sys.platform == "linux":  # a decoder that hangs with the GIL would never see the pipe close
        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
    with suppress(EOFError, OSError):
        _serve(Connection(int(sys.argv[1])))
    os._exit(0)  # without waiting for a thread that hangs
