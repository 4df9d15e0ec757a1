"""The Proposal Ranking Network (PIRC Net, section 3.4), which scores a phrase's proposals.

It gives each proposal the log-odds that it is one whole instance of the phrase. Those can be compared between
photos, so they are also the α term of the spatial pooling paper's Eq. 4, and a search needs no more.
Grounding goes on to ask which instance a sentence means, and adds the sentence to the same features.
"""

import torch
from torch import Tensor, nn

from deixis.models.box_features import LOCATION, deltas, location, overlaps
from deixis.models.boxes import size
from deixis.models.layers import DIRECTION, mlp
from deixis.models.pirc.evidence import Evidence

_WIDTH, _NARROW, _RIVAL = 96, 48, 16
_RELATIVE = 7


class InstanceScorer(nn.Module):
    """Scores B phrases' M proposals by their evidence and by their contrast with each other (Eq. 7)."""

    def __init__(self) -> None:
        super().__init__()
        self.own = nn.Sequential(nn.Linear(len(Evidence) + 4, _NARROW), nn.SiLU())
        self.first_guess = nn.Linear(_NARROW, 1)
        self.rivals = mlp(6, _RIVAL, _RIVAL)
        self.mix = nn.Linear(_NARROW + _RIVAL, _NARROW)
        self.visual = nn.Linear(DIRECTION, _NARROW, bias=False)
        self.textual = nn.Linear(DIRECTION, _NARROW, bias=False)
        self.hidden = nn.Sequential(nn.SiLU(), nn.Linear(_NARROW, _NARROW), nn.SiLU())
        self.head = nn.Linear(_NARROW, 1)
        nn.init.zeros_(self.visual.weight)
        nn.init.zeros_(self.textual.weight)

    def forward(
        self, appearance: Tensor, boxes: Tensor, evidence: Tensor, phrase: Tensor, usual: Tensor
    ) -> Tensor:
        """Return (B, M) log-odds."""
        return self.encode(appearance, boxes, evidence, phrase, usual)[1]

    def encode(
        self,
        appearance: Tensor,  # (B, M, DIRECTION)
        boxes: Tensor,  # (B, M, 4)
        evidence: Tensor,  # (B, M, len(Evidence))
        phrase: Tensor,  # (B, DIRECTION)
        usual: Tensor,  # (B,): how well the phrase matches the average photo
    ) -> tuple[Tensor, Tensor]:
        """Return the proposals' (B, M, _NARROW) features, and their log-odds."""
        width, height = size(boxes).log().unbind(-1)
        margin = torch.minimum(boxes[..., :2], 1 - boxes[..., 2:]).amin(-1)
        shape = [(width + height) / 3 + 1.3, width - height, (-100 * margin).exp()]
        usual = usual[:, None] * evidence[..., Evidence.HAS_TEXT]
        own = self.own(torch.cat([evidence, torch.stack([*shape, usual], -1)], -1))
        guess = evidence[..., Evidence.DETECTOR] + self.first_guess(own)[..., 0] / 2
        # Stronger proposals that overlap this one suppress it, in place of a fixed threshold on overlap.
        alike = appearance @ appearance.transpose(1, 2) / DIRECTION
        lead = guess[:, None] - guess[:, :, None]
        pairs = torch.stack([(4 * lead).tanh(), lead + guess[:, :, None], alike], -1)
        pairs = torch.cat([overlaps(boxes[:, :, None], boxes[:, None]), pairs], -1)
        rivals = (self.rivals(pairs) - 9 * (pairs[..., :1] > 0.9999)).amax(2)
        particular = (self.visual(appearance) + self.textual(phrase)[:, None]) / 4
        features = self.hidden(self.mix(torch.cat([own, rivals], -1)) + particular)
        return features, 2.5 * guess - 2 + self.head(features)[..., 0]

    def particularity(self) -> Tensor:
        """Return a penalty on the weights that learn particular nouns, which do not carry over to others."""
        return self.visual.weight.square().sum() + self.textual.weight.square().sum()


class ProposalRanker(nn.Module):
    """Eq. 7 to 10: the log-odds that each of a phrase's M proposals is the one that its sentence means."""

    def __init__(self, grounding_evidence: int, traits: int, links: int) -> None:
        super().__init__()
        phrase = DIRECTION + traits
        self.instances = InstanceScorer()
        self.noise = nn.Dropout(0.3)
        self.appearance = nn.Linear(DIRECTION, _NARROW)
        self.rivals = mlp(_RELATIVE, _RIVAL, _NARROW)
        self.neighbours = mlp(_RELATIVE, _NARROW, _NARROW)
        self.own, self.other = nn.Linear(phrase, _NARROW), nn.Linear(phrase, _NARROW)
        self.link = nn.Embedding(links, _NARROW)
        self.expectation = mlp(_NARROW, _WIDTH, _NARROW)
        self.visual = mlp(5 * _NARROW + LOCATION + grounding_evidence + 1, _WIDTH, _WIDTH, silent=True)
        self.textual = mlp(phrase + DIRECTION, _WIDTH, _WIDTH + 1, dropout=0.1)
        nn.init.zeros_(self.link.weight)

    def forward(
        self,
        appearance: Tensor,  # (B, M, DIRECTION)
        boxes: Tensor,  # (B, M, 4)
        evidence: Tensor,  # (B, M, E): `Evidence` first, and last PIN's log-probability
        phrase: Tensor,  # (B, D): its direction, and then its traits
        usual: Tensor,  # (B,)
        sentence: Tensor,  # (B, DIRECTION)
        others: Tensor,  # (B, C, D): the sentence's other phrases
        links: Tensor,  # (B, C): the words between
        places: Tensor,  # (B, C, J, 4): their best proposals
        chances: Tensor,  # (B, C, J), zero where there is no such phrase
    ) -> Tensor:
        features, instances = self.instances.encode(
            appearance, boxes, evidence[..., : len(Evidence)], phrase[:, :DIRECTION], usual
        )
        indexed = evidence[..., -1]
        appearance = self.appearance(self.noise(appearance))
        differences = appearance[:, :, None] - appearance[:, None]
        contrast = (differences / (differences.square().sum(-1, keepdim=True) + 1e-3).sqrt()).mean(2)
        weights = indexed.softmax(-1)[:, None, :, None]
        relative = (self.rivals(_relative(boxes[:, :, None], boxes[:, None])) * weights).sum(2)
        # Each other phrase expects this one in some place, given the words between them.
        phrase = self.noise(phrase)
        expected = self.expectation(
            self.own(phrase)[:, None] + self.other(self.noise(others)) + self.link(links)
        )
        seen = self.neighbours(_relative(boxes[:, :, None, None], places[:, None]))
        context = ((seen * chances[:, None, ..., None]).sum(3) * (0.5 + expected[:, None])).sum(2)
        columns = [features, instances[..., None] / 3, appearance / 2, contrast, relative, context]
        visual = self.visual(torch.cat([*columns, location(boxes), evidence], -1))
        text = self.textual(torch.cat([phrase, self.noise(sentence)], -1))[:, None]
        return indexed + (visual * (0.1 + text[..., 1:] / 4)).sum(-1) + text[..., 0]


def _relative(boxes: Tensor, others: Tensor) -> Tensor:
    return torch.cat([2 * overlaps(boxes, others), deltas(boxes, others).tanh()], -1)
