"""Deep fragment embeddings with spatial fragments (Malinowski and Fritz, section 3.3)."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from deixis.models.boxes import offset
from deixis.models.layers import DIRECTION, mlp

_WIDTH = 192
_CELLS = 4 + 16
_PAIRED = 3  # regions at each end of a relation


class Fragments(nn.Module):
    """Scores F textual fragments, each a (relation, phrase, phrase), against the fragments of N photos.

    A lone phrase is the fragment (0, phrase, phrase). The matrices that embed the visual and the spatial
    fragments are the last layer of the text side, which gives the same inner products for far less work.
    """

    def __init__(self, relations: int) -> None:
        super().__init__()
        self.noise = nn.Dropout(0.2)
        self.words = nn.Linear(2 * DIRECTION, _WIDTH)
        self.relation = nn.Embedding(relations, _WIDTH)
        self.textual = mlp(_WIDTH, 2 * (DIRECTION + 1), silent=True)
        self.spatio_textual = mlp(_WIDTH, _CELLS, silent=True)  # Eq. 3
        nn.init.zeros_(self.relation.weight)

    def forward(
        self, vectors: Tensor, boxes: Tensor, ends: Tensor, relations: Tensor
    ) -> tuple[Tensor, Tensor]:
        """From (N, R, D) regions and the (F, 2, D) phrases: (N, F) scores and the (N, F, 2) regions bound."""
        looks = functional.normalize(ends[..., :-1], dim=-1) * DIRECTION**0.5
        hidden = self.noise((self.words(self.noise(looks.flatten(1))) + self.relation(relations)).relu())
        change = self.textual(hidden).unflatten(1, (2, -1))
        queries = torch.cat([ends[..., :-1] + change[..., :-1] / 200, ends[..., -1:]], -1)
        logits = (queries.flatten(0, 1) @ vectors.transpose(1, 2)).unflatten(1, (-1, 2))  # (N, F, 2, R)
        best, regions = logits.topk(_PAIRED)
        best = best + change[..., -1:] + 2
        found = boxes[torch.arange(boxes.shape[0])[:, None, None, None], regions]
        cells = _cells(found[:, :, 0, :, None], found[:, :, 1, None]).flatten(2)  # (N, F, 2 * _PAIRED²)
        concepts = self.spatio_textual(hidden).expand(boxes.shape[0], -1, -1)
        spatial = concepts.gather(2, cells).unflatten(2, (_PAIRED, _PAIRED, 2)).sum(-1)
        spatial = spatial - 3 * (regions[:, :, 0, :, None] == regions[:, :, 1, None])
        visual = functional.logsigmoid(best[:, :, 0, :, None]) + functional.logsigmoid(best[:, :, 1, None])
        paired = (relations > 0)[:, None, None]
        scores, pair = torch.where(paired, visual + spatial, best[:, :, 0, :, None] - 2).flatten(2).max(-1)
        bound = regions.gather(3, torch.stack([pair // _PAIRED, pair % _PAIRED], -1)[..., None])[..., 0]
        return scores + 2, bound


def _cells(subjects: Tensor, objects: Tensor) -> Tensor:
    """(..., 2): the subject's cell in a 2 × 2 and in a 4 × 4 grid, both centred on the object."""
    fine = (offset(subjects, objects) * 2 + 2).floor().clamp(0, 3).long()
    coarse = fine // 2
    return torch.stack([coarse[..., 1] * 2 + coarse[..., 0], 4 + fine[..., 1] * 4 + fine[..., 0]], -1)
