"""The Inter-phrase Regression Network (PIRC Net, section 3.3)."""

import torch
from torch import Tensor, nn

from deixis.models.box_features import LOCATION, location, moved
from deixis.models.layers import DIRECTION, mlp
from deixis.models.record import CATEGORIES

_WIDTH = 128


class InterPhraseRegressor(nn.Module):
    """Predicts a phrase's box from a neighbouring phrase's region and the words between them (Eq. 4)."""

    def __init__(self, phrase: int, links: int) -> None:
        super().__init__()
        self.noise = nn.Dropout(0.3)
        self.source = nn.Linear(DIRECTION + LOCATION, _WIDTH)
        self.target = nn.Linear(phrase, _WIDTH)
        self.categories = nn.Embedding(CATEGORIES * CATEGORIES, _WIDTH)
        self.link = nn.Embedding(links, _WIDTH)
        self.head = mlp(_WIDTH, _WIDTH, 4, silent=True)
        for table in (self.categories, self.link):
            nn.init.zeros_(table.weight)

    def forward(
        self, appearance: Tensor, boxes: Tensor, phrase: Tensor, categories: Tensor, links: Tensor
    ) -> Tensor:
        """Return (B, S, 4) boxes for B phrases with S neighbours each.

        `categories` holds one number for each pair of a neighbour's category and the phrase's.
        """
        source = self.source(torch.cat([self.noise(appearance) / 2, 2 * location(boxes)], -1))
        words = self.target(self.noise(phrase))[:, None] + self.categories(categories) + self.link(links)
        return moved(boxes, self.head((source + words).relu()))
