"""A file format for a FAISS fast-scan index that lets its inverted lists be memory-mapped.

FAISS reads fast-scan lists into private memory, whatever flag it is given. So they are written in the layout
of its on-disk lists, in whole blocks. After them come their lengths, the emptied index, and a trailer.
"""

import struct
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import faiss
import numpy as np

_TRAILER = struct.Struct("<QQ")  # the number of lists, and the bytes of the emptied index
_ID_BYTES = 8


def serialise(index: Any) -> Iterator[bytes]:
    """Yield the file's bytes a piece at a time. This empties the index."""
    lists = index.invlists
    lengths = np.array([lists.list_size(number) for number in range(index.nlist)], "<i8")
    for number, (length, capacity) in enumerate(
        zip(lengths.tolist(), _capacities(index, lengths), strict=True)
    ):
        if length:
            yield faiss.rev_swig_ptr(lists.get_codes(number), capacity * index.code_size).tobytes()
            yield (
                faiss.rev_swig_ptr(lists.get_ids(number), length).tobytes().ljust(capacity * _ID_BYTES, b"\0")
            )
    index.reset()
    emptied = faiss.serialize_index(index).tobytes()
    yield lengths.tobytes() + emptied + _TRAILER.pack(len(lengths), len(emptied))


def map_index(path: Path) -> Any:
    """Return the index with its lists mapped. Raise ValueError or RuntimeError if the file is damaged."""
    with path.open("rb") as file:
        data = np.memmap(file, mode="r")
        count, size = _TRAILER.unpack(data[-_TRAILER.size :].tobytes())
        end = len(data) - _TRAILER.size - size - 8 * count
        if end < 0:
            raise ValueError("its trailer is wrong")
        lengths = np.frombuffer(data, "<i8", count, end)
        index: Any = faiss.deserialize_index(np.array(data[end + lengths.nbytes : -_TRAILER.size]))
        lists = _on_disk_lists(index, lengths)
        if lists.totsize != end or count != index.nlist or lengths.min() < 0:
            raise ValueError("its lists do not fill it")
        lists.filename = f"/dev/fd/{file.fileno()}"  # FAISS takes only names in UTF-8
        lists.do_mmap()
    faiss.IndexIVF.replace_invlists(index, lists, False)
    index.referenced_objects, index.ntotal = [lists], int(lengths.sum())
    return index


def _on_disk_lists(index: Any, lengths: np.ndarray) -> Any:
    swig: Any = faiss
    lists, one, offset = swig.OnDiskInvertedLists(), swig.OnDiskOneList(), 0
    for length, capacity in zip(lengths.tolist(), _capacities(index, lengths), strict=True):
        one.size, one.capacity, one.offset = max(0, length), max(0, capacity), offset
        lists.lists.push_back(one)
        offset += one.capacity * (index.code_size + _ID_BYTES)
    lists.nlist, lists.code_size, lists.totsize = len(lengths), index.code_size, offset
    lists.read_only, lists.prefetch_nthread = True, 0
    return lists


def _capacities(index: Any, lengths: np.ndarray) -> list[int]:
    return (-(-lengths // index.bbs) * index.bbs).tolist()
