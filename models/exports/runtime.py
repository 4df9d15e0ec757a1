"""Runs an exported network."""

from pathlib import Path
from typing import Any

import onnxruntime
from numpy.typing import NDArray


class Network:
    """An ONNX model. A call takes its inputs in order and returns its outputs, and is thread-safe."""

    def __init__(self, model: Path | bytes, threads: int | None = 1) -> None:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = threads or 0
        options.log_severity_level = 3
        # Spinning gains a few percent on idle cores, and wastes a quarter of them beside other work.
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        self._session = onnxruntime.InferenceSession(
            model,
            options,
            providers=["CPUExecutionProvider"],
            disabled_optimizers=["SkipLayerNormFusion"],  # it takes nine times as long as what it replaces
        )
        self._names = [given.name for given in self._session.get_inputs()]

    def __call__(self, *inputs: NDArray[Any]) -> list[Any]:
        return list(self._session.run(None, dict(zip(self._names, inputs, strict=True))))
