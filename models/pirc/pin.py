"""The Proposal Indexing Network (PIRC Net, section 3.2)."""

import torch
from torch import Tensor, nn

from deixis.models.box_features import LOCATION, deltas, location, moved
from deixis.models.boxes import iou
from deixis.models.layers import DIRECTION, mlp
from deixis.models.pirc.evidence import Evidence
from deixis.models.record import CATEGORIES

_WIDTH = 96


class CategoryClassifier(nn.Module):
    """Stage 1: each region's log-odds of belonging to each phrase category of Eq. 1."""

    def __init__(self) -> None:
        super().__init__()
        self.layers = mlp(DIRECTION + 2 + LOCATION, _WIDTH, CATEGORIES, dropout=0.1)

    def forward(self, vectors: Tensor, boxes: Tensor) -> Tensor:
        """Return (N, R, CATEGORIES) log-odds for (N, R, REGION_DIMS) vectors and (N, R, 4) boxes."""
        free, bias = vectors[..., :-1], vectors[..., -1:]
        scale = (free.square().mean(-1, keepdim=True) + 1e-6).sqrt()
        return self.layers(torch.cat([free / scale, scale.log(), bias / 2 + 3, location(boxes)], -1))


class ProposalIndexer(nn.Module):
    """Stage 2: a similarity (Eq. 2) and a regressed box (Eq. 3) for each of a phrase's M proposals."""

    def __init__(self, evidence: int, phrase: int) -> None:
        super().__init__()
        self.noise = nn.Dropout(0.2)
        self.visual = nn.Linear(DIRECTION, _WIDTH)
        self.textual = mlp(phrase, _WIDTH, 3 * _WIDTH, dropout=0.1)
        self.spatial = mlp(evidence + LOCATION + 12, _WIDTH, _WIDTH)
        self.sharpness = nn.Parameter(torch.tensor([[3.0, 6.0], [2.0, 0.0]]))
        self.head = mlp(_WIDTH, _WIDTH, 5, silent=True)

    def forward(
        self, appearance: Tensor, boxes: Tensor, evidence: Tensor, phrase: Tensor
    ) -> tuple[Tensor, Tensor]:
        """Return (B, M) logits, which correct the detector's, and (B, M, 4) boxes."""
        detector = evidence[..., Evidence.DETECTOR_LAG]
        # Three boxes to regress towards: the mean of the strong proposals nearby, the mean of all strong
        # proposals, and the extent of the phrase's cells.
        overlap = iou(boxes[:, :, None], boxes[:, None])
        votes = [(a * detector[:, None] + b * overlap).softmax(-1) @ boxes for a, b in self.sharpness]
        votes.append((evidence[..., Evidence.IS_STUFF, None] * boxes).sum(1, keepdim=True))
        vote_deltas = [2 * deltas(boxes, vote).tanh() for vote in votes]
        spatial = self.spatial(torch.cat([evidence, location(boxes), *vote_deltas], -1))
        shift, visual, placed = self.textual(self.noise(phrase))[:, None].chunk(3, -1)
        mixed = shift + self.visual(self.noise(appearance)) * (0.3 + visual) + spatial * (1 + placed)
        out = self.head(mixed.relu())
        return 2 * detector + out[..., 0], moved(boxes, out[..., 1:] / 4)
