"""The Proposal Ranking Network (PIRC Net, section 3.4)."""

import torch
from torch import Tensor, nn

from deixis.models.box_features import LOCATION, deltas, location, overlaps
from deixis.models.layers import DIRECTION, mlp

_WIDTH, _NARROW = 96, 32
_RELATIVE = 7


class Reranker(nn.Module):
    """Eq. 7 to 10: scores a phrase's M proposals against each other and the rest of the sentence."""

    def __init__(self, evidence: int, phrase: int, links: int) -> None:
        super().__init__()
        self.noise = nn.Dropout(0.3)
        self.appearance = nn.Linear(DIRECTION, _NARROW)
        self.rivals = mlp(_RELATIVE, _NARROW, _NARROW)
        self.neighbours = mlp(_RELATIVE, _NARROW, _NARROW)
        self.own, self.other = nn.Linear(phrase, _NARROW), nn.Linear(phrase, _NARROW)
        self.link = nn.Embedding(links, _NARROW)
        self.expectation = mlp(_NARROW, _WIDTH, _NARROW)
        self.visual = mlp(4 * _NARROW + LOCATION + evidence, _WIDTH, _WIDTH, silent=True)
        self.textual = mlp(phrase + DIRECTION, _WIDTH, _WIDTH + 1, dropout=0.1)
        nn.init.zeros_(self.link.weight)

    def forward(
        self,
        looks: Tensor,  # (B, M, DIRECTION)
        boxes: Tensor,  # (B, M, 4)
        evidence: Tensor,  # (B, M, E), beginning with PIN's log-probability, which the score corrects
        phrase: Tensor,  # (B, D)
        sentence: Tensor,  # (B, DIRECTION)
        others: Tensor,  # (B, C, D): the sentence's other phrases
        links: Tensor,  # (B, C)
        places: Tensor,  # (B, C, J, 4): their best proposals
        chances: Tensor,  # (B, C, J), zero where there is no such phrase
    ) -> Tensor:
        indexed = evidence[..., 0]
        weights = indexed.softmax(-1)[:, None, :, None]
        appearance = self.appearance(self.noise(looks))
        differences = appearance[:, :, None] - appearance[:, None]
        contrast = (differences / (differences.square().sum(-1, keepdim=True) + 1e-3).sqrt()).mean(2)
        relative = (self.rivals(_relative(boxes[:, :, None], boxes[:, None])) * weights).sum(2)
        # Each other phrase expects this one in some place, given the words between them.
        phrase = self.noise(phrase)
        expected = self.expectation(
            self.own(phrase)[:, None] + self.other(self.noise(others)) + self.link(links)
        )
        seen = self.neighbours(_relative(boxes[:, :, None, None], places[:, None]))
        context = ((seen * chances[:, None, ..., None]).sum(3) * (0.5 + expected[:, None])).sum(2)
        features = [appearance / 2, contrast, relative, context, location(boxes), evidence]
        text = self.textual(torch.cat([phrase, self.noise(sentence)], -1))[:, None]
        return (
            indexed
            + (self.visual(torch.cat(features, -1)) * (0.1 + text[..., 1:] / 4)).sum(-1)
            + text[..., 0]
        )


def _relative(boxes: Tensor, others: Tensor) -> Tensor:
    return torch.cat([2 * overlaps(boxes, others), deltas(boxes, others).tanh()], -1)
