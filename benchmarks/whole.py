"""The baseline for searching: the stock SigLIP 2 text tower, and a flat float32 scan of whole-photo vectors.

Run as `python whole.py MODEL QUERY`, it is the baseline for a cold search. Run as
`python whole.py MODEL LIST.txt VECTORS.npy OUT.jsonl`, it is the baseline for `deixis batch`.
"""

import json
import sys
from pathlib import Path

import numpy as np
import torch
import transformers
from numpy.typing import NDArray

_BATCH = 64


class StockText:
    def __init__(self, model: str) -> None:
        transformers.logging.set_verbosity_error()
        transformers.logging.disable_progress_bar()
        self._tokenizer = transformers.AutoTokenizer.from_pretrained(model)
        self._tower = transformers.SiglipTextModel.from_pretrained(model)

    def encode(self, text: str) -> NDArray[np.float32]:
        return self.encode_batch([text])[0].numpy()

    @torch.inference_mode()
    def encode_batch(self, texts: list[str]) -> torch.Tensor:
        tokens = self._tokenizer(texts, padding="max_length", max_length=64, return_tensors="pt")
        return self._tower(tokens.input_ids).pooler_output


def nearest(scenes: NDArray[np.float32], vector: NDArray[np.float32], k: int) -> list[int]:
    """Return the `k` nearest rows. For one query PyTorch uses all cores, and FAISS's flat index does not."""
    return torch.mv(torch.from_numpy(scenes), torch.from_numpy(vector)).topk(k).indices.tolist()


def answer_list(text: StockText, queries: str, vectors: str, out: str) -> None:
    """Write the ten nearest photos of each line of a list."""
    texts, scenes = Path(queries).read_text().splitlines(), torch.from_numpy(np.load(vectors))
    with Path(out).open("w") as file:
        for start in range(0, len(texts), _BATCH):
            batch = texts[start : start + _BATCH]
            best = (text.encode_batch(batch) @ scenes.T).topk(10).indices.tolist()
            file.writelines(json.dumps(row) + "\n" for row in zip(batch, best, strict=True))


if __name__ == "__main__":
    model, *arguments = sys.argv[1:]
    if len(arguments) == 1:
        StockText(model).encode(*arguments)
    else:
        answer_list(StockText(model), *arguments)
