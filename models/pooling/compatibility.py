"""The learned terms of the first paper's compatibility function (Eq. 4). The third is `templates`."""

import torch
from torch import Tensor, nn

from deixis.models.box_features import overlaps
from deixis.models.layers import DIRECTION, mlp

_WIDTH, _NARROW = 32, 16


class Verifier(nn.Module):
    """The α term: corrects the detector's logit into the log-odds that a region is one whole instance."""

    def __init__(self, evidence: int) -> None:
        super().__init__()
        self.rivals = mlp(6, _NARROW, _NARROW)
        self.evidence = nn.Linear(evidence + _NARROW, _WIDTH)
        self.visual = nn.Linear(DIRECTION, _WIDTH, bias=False)
        self.textual = nn.Linear(DIRECTION, _WIDTH, bias=False)
        self.head = nn.Sequential(nn.SiLU(), nn.Linear(_WIDTH, _WIDTH), nn.SiLU(), nn.Linear(_WIDTH, 1))
        nn.init.zeros_(self.visual.weight)
        nn.init.zeros_(self.textual.weight)

    def forward(self, looks: Tensor, boxes: Tensor, evidence: Tensor, phrase: Tensor) -> Tensor:
        """For B phrases' K candidates: (B, K). `evidence` is (B, K, E), and begins with half the logit."""
        own, other = torch.broadcast_tensors(evidence[:, :, None, 0], evidence[:, None, :, 0])
        alike = looks @ looks.transpose(1, 2) / DIRECTION
        pairs = torch.stack([(4 * (other - own)).tanh(), other, alike], -1)
        pairs = torch.cat([overlaps(boxes[:, :, None], boxes[:, None]), pairs], -1)
        # What suppresses doubles and parts, in place of a fixed threshold on overlap.
        rivals = (self.rivals(pairs) - 9 * (alike > 0.9999)[..., None]).amax(2)
        particular = (self.visual(looks) + self.textual(phrase)[:, None]) / 4
        hidden = self.evidence(torch.cat([evidence, rivals], -1)) + particular
        return 2.5 * evidence[..., 0] - 2 + self.head(hidden)[..., 0]

    def particularity(self) -> Tensor:
        """How much it relies on knowing particular things. Keeping this low keeps other words working."""
        return self.visual.weight.square().sum() + self.textual.weight.square().sum()
