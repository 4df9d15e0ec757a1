"""Converts log-odds to probabilities and log-probabilities, without overflow."""

import numpy as np
from numpy.typing import ArrayLike

from deixis.models.record import Floats


def sigmoid(logits: ArrayLike) -> Floats:
    return 0.5 + 0.5 * np.tanh(0.5 * np.asarray(logits, np.float32))


def log_sigmoid(logits: ArrayLike) -> Floats:
    logits = np.asarray(logits, np.float32)
    return np.minimum(logits, 0) - np.log1p(np.exp(-np.abs(logits)))


def log_softmax(logits: Floats) -> Floats:
    lowered = logits - logits.max(-1, keepdims=True)
    return lowered - np.log(np.exp(lowered).sum(-1, keepdims=True))
