"""`deixis.train`, which leaves its caller without PyTorch and so free to search with FAISS afterwards."""

from typing import Any

from deixis.child_process import call_in_child


def train(*arguments: Any, **options: Any) -> list[str]:
    """Run `deixis.training.train.train`, which describes the arguments, in a child process."""
    return call_in_child("deixis.training.train:train", *arguments, **options)
