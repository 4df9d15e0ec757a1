"""Runs a worker in a plain child process, for work that should not wait for Ray to start.

As with Ray, a decoder that hangs or crashes takes only the worker's process with it.
"""

import itertools
import os
import threading
import traceback
from collections.abc import Collection
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import replace
from multiprocessing.connection import Connection
from typing import Any

from deixis.child_process import describe_exit, start_child, stop_child
from deixis.hardware import may_have_gpu
from deixis.workers.runtime.pool import Node, Slot

_HERE = Node("local", "this machine")


class ChildPool:
    """Starts a single `worker_class(config, gpu, threads)`, which gets all the threads."""

    def __init__(self, worker_class: type, config: object, threads: int) -> None:
        self._worker_class, self._config = worker_class, config
        self._slot = Slot(_HERE, 0, may_have_gpu(), threads)

    def slots(self, avoid: Collection[Node]) -> list[Slot]:
        return [] if _HERE in avoid else [self._slot]

    def start(self, slot: Slot) -> "ChildHandle":
        return ChildHandle(self._worker_class, self._config, slot.gpu, slot.threads)

    def give_up_gpu(self, slot: Slot) -> None:
        self._slot = replace(slot, gpu=False)

    def is_reachable(self, node: Node) -> bool:
        return True

    def describe_shortage(self) -> str:
        return f"{_HERE.name} is too busy"


class ChildHandle:
    """Starts a worker's process and calls it through a pipe. The process exits however the driver dies."""

    def __init__(self, worker_class: type, *arguments: object) -> None:
        self._process, self._pipe = start_child(_serve)
        self._call_ids = itertools.count()
        self._waiting: dict[int, Future[Any]] = {}
        self._ended: str | None = None
        self._lock = threading.Lock()
        self._send((worker_class, arguments))
        threading.Thread(target=self._listen, daemon=True).start()

    def call(self, method: str, *arguments: object) -> Future[Any]:
        future: Future[Any] = Future()
        call_id = next(self._call_ids)
        with self._lock:
            if self._ended:
                future.set_exception(ChildProcessError(self._ended))
                return future
            self._waiting[call_id] = future
        self._send((call_id, method, arguments))
        return future

    def close(self) -> None:
        stop_child(self._process)

    def _send(self, message: object) -> None:
        with suppress(OSError):  # the listener reports the death
            self._pipe.send(message)

    def _listen(self) -> None:
        with suppress(EOFError, OSError):
            while True:
                call_id, result = self._pipe.recv()
                self._waiting.pop(call_id).set_result(result)
        status = self._process.wait()
        with self._lock:
            self._ended = describe_exit(status)
        self._pipe.close()
        for future in self._waiting.values():
            future.set_exception(ChildProcessError(self._ended))


def _serve(pipe: Connection) -> None:
    worker_class, arguments = pipe.recv()
    worker, sending = worker_class(*arguments), threading.Lock()

    def answer(call_id: int, method: str, arguments: tuple[object, ...]) -> None:
        try:
            result = getattr(worker, method)(*arguments)
        except BaseException:
            traceback.print_exc()
            os._exit(1)
        with sending, suppress(OSError):
            pipe.send((call_id, result))

    while True:
        threading.Thread(target=answer, args=pipe.recv(), daemon=True).start()
