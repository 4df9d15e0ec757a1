"""The weakly supervised Proposal Indexing Network (PIRC Net, section 4), in place of PIN's stage 2."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from deixis.models.boxes import area
from deixis.models.layers import DIRECTION, mlp
from deixis.models.pirc.evidence import Evidence, GroupEvidence

_WIDTH = 128


class WeakRanker(nn.Module):
    """Attends to a phrase's M proposals, and learns by reconstructing the phrase from what it attended to."""

    nouns: Tensor
    centres: Tensor

    def __init__(self, nouns: Tensor, centres: Tensor) -> None:
        super().__init__()
        self.register_buffer("nouns", functional.normalize(nouns[:, :-1], dim=-1))
        self.register_buffer("centres", centres)
        self.noise = nn.Dropout(0.2)
        self.attention = mlp(DIRECTION, _WIDTH, DIRECTION, silent=True)
        self.decoder = mlp(DIRECTION, _WIDTH, DIRECTION, silent=True)

    def forward(
        self, appearance: Tensor, boxes: Tensor, evidence: Tensor, phrase: Tensor
    ) -> tuple[Tensor, Tensor]:
        """Return (B, M) logits, and the boxes unchanged, since it is trained without any box."""
        return self.attend(
            appearance, phrase, self.transferred(appearance, boxes, evidence, phrase)
        ), boxes + 0

    def transferred(self, appearance: Tensor, boxes: Tensor, evidence: Tensor, phrase: Tensor) -> Tensor:
        """Return (B, M) logits from the detector and both knowledge transfers, without attention."""
        words, plural = phrase[:, :DIRECTION], phrase[:, DIRECTION, None] > 0
        category = self.centres[(words @ self.centres.T).argmax(-1)]
        wanted = functional.normalize(category + functional.normalize(words, dim=-1), dim=-1)
        likeness = functional.normalize((4 * appearance @ self.nouns.T).softmax(-1) @ self.nouns, dim=-1)
        correlation = (likeness * wanted[:, None]).sum(-1)  # Eq. 13
        transfer = (correlation + (3 * evidence[..., Evidence.CATEGORY]).sigmoid()) / 2
        # A caption names whole things and not their parts, and a plural names more than one.
        group = evidence[..., GroupEvidence.LOG_MEMBERS] > 0
        grouping = torch.where(
            plural, 0.6 * group + 0.8 * evidence[..., GroupEvidence.LOG_HELD], -3.0 * group
        )
        detector = evidence[..., [Evidence.DETECTOR_LAG, Evidence.NOUN_LAG, Evidence.PLURAL_LAG]].mean(-1)
        return (
            2 * detector
            - 3 * evidence[..., Evidence.IS_STUFF]
            + transfer
            + 0.25 * area(boxes).log()
            + grouping
        )

    def attend(self, appearance: Tensor, phrase: Tensor, transferred: Tensor) -> Tensor:
        query = self.attention(self.noise(phrase[:, :DIRECTION]))
        return transferred + (appearance * query[:, None]).mean(-1)

    def reconstruct(self, appearance: Tensor, scores: Tensor) -> Tensor:
        """Return the (B, DIRECTION) phrase vectors that are decoded from the attended proposals."""
        seen = (scores.softmax(-1)[..., None] * appearance).sum(1)
        return seen + self.decoder(self.noise(seen))
