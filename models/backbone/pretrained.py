"""Loads a checkpoint through transformers."""

from pathlib import Path
from typing import Any

import torch
import transformers


def load_pretrained(folder: Path, auto_class: Any = transformers.AutoModel) -> Any:
    """Return the model in a folder, frozen and in float32. Nothing is logged."""
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    return auto_class.from_pretrained(folder, dtype=torch.float32).eval().requires_grad_(False)
