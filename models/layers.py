"""The layers that the heads are built from."""

from itertools import pairwise

from torch import nn

from deixis.models.record import REGION_DIMS

DIRECTION = REGION_DIMS - 1  # the width of `regions.direction`


def mlp(*widths: int, dropout: float = 0, silent: bool = False) -> nn.Sequential:
    """Return a multilayer perceptron with ReLUs between layers of these widths.

    With `silent` its last layer starts at zero, so that as a residual it at first changes nothing.
    """
    linears = [nn.Linear(*pair) for pair in pairwise(widths)]
    if silent:
        nn.init.zeros_(linears[-1].weight)
        nn.init.zeros_(linears[-1].bias)
    hidden = [layer for linear in linears[:-1] for layer in (linear, nn.ReLU(), nn.Dropout(dropout))]
    return nn.Sequential(*hidden, linears[-1])
