"""Fits WPIN to captions alone (PIRC Net, section 4): no box is read."""

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from deixis.models.backbone.text_encoder import TextEncoder
from deixis.models.heads import Heads
from deixis.models.layers import DIRECTION
from deixis.models.pirc.pin import CategoryClassifier
from deixis.models.pirc.wpin import WeakRanker
from deixis.models.record import CATEGORIES, REGIONS, Ints
from deixis.models.regions import Regions
from deixis.query.grounding.grounder import Grounder
from deixis.query.grounding.mentions import Mentions, Sentence
from deixis.training.data.corpus import Corpus
from deixis.training.fitting import Trainer, exported, tensors
from deixis.training.pirc.grounding import SAMPLE, classifier_inputs, cluster
from deixis.training.pooling.fragments import parsed_captions

_SHARPNESS = 12.0
# Without this penalty, attention drifts to a phrase's most distinctive part, such as a face.
_DRIFT_PENALTY = 5.0


def train_wpin(heads: Heads, corpus: Corpus, text: TextEncoder, trainer: Trainer) -> Heads:
    captions, records = parsed_captions(corpus.photos), corpus.records
    sentences = [Sentence(query.text, [p for p in query.phrases if not p.negated]) for _, query in captions]
    mentions = Mentions.of(sentences, [row for row, _ in captions], text)
    rows = np.arange(len(mentions))
    centres, categories = cluster(mentions, rows, trainer)
    named = torch.zeros(len(records), CATEGORIES)
    named[mentions.photos, categories] = 1
    regions, classifier = Regions(records), CategoryClassifier()

    def data_driven(rows: Ints) -> Tensor:
        """Return Eq. 12's loss, with a soft maximum for its mean, since most regions are unnamed."""
        logits = classifier(**tensors(classifier_inputs(regions, rows))).logsumexp(1) - np.log(REGIONS)
        return functional.binary_cross_entropy_with_logits(logits, named[rows])

    trainer.fit("WPIN, categories", classifier, np.unique(mentions.photos), data_driven, epochs=4, batch=16)
    parts = {"centres": centres, "classifier": exported(classifier, classifier_inputs(regions, SAMPLE))}
    # IRN, and PRN's choice for a sentence, read the PIN that this replaces. PRN's instance scores do not.
    searching = {name: part for name, part in heads.parts("prn").items() if name != "referents"}
    heads = heads.without("irn").with_model("prn", searching).with_model("pin", parts)
    heads.categorise(records)
    grounder = Grounder(heads, text, mentions, regions)
    ranker = WeakRanker(torch.tensor(text.projection.nouns), torch.tensor(centres))
    chunks = np.array_split(rows, 1 + len(rows) // 128)
    transferred = torch.cat([ranker.transferred(**tensors(grounder.pin_inputs(chunk))) for chunk in chunks])

    def reconstruction(rows: Ints) -> Tensor:
        """Return the loss for picking each phrase out of the batch from its reconstruction."""
        given = tensors(grounder.pin_inputs(rows))
        scores = ranker.attend(given["appearance"], given["phrase"], transferred[rows])
        rebuilt = functional.normalize(ranker.reconstruct(given["appearance"], scores), dim=-1)
        words = functional.normalize(given["phrase"][:, :DIRECTION], dim=-1)
        loss = functional.cross_entropy(_SHARPNESS * rebuilt @ words.T, torch.arange(len(rows)))
        return loss + _DRIFT_PENALTY * (scores - transferred[rows]).var(-1).mean()

    trainer.fit("WPIN, reconstruction", ranker, rows, reconstruction, epochs=2, rate=2e-3)
    return heads.with_model(
        "pin", parts | {"ranker": exported(ranker, grounder.pin_inputs(SAMPLE), outputs=2)}
    )
