"""Builds segments with a FAISS that stands in for the wheel and the GPU that FAISS_PLATFORM names."""

import os
import sys
from types import SimpleNamespace

import faiss

from deixis.indexer.ann import segment_builder


def _to_gpu(resources, device, index):
    if os.environ["FAISS_PLATFORM"] == "full card":
        raise RuntimeError("Error: 'err == cudaSuccess' failed: cudaMalloc error out of memory [2]")
    if os.environ["FAISS_PLATFORM"] == "old card":
        print("Faiss assertion 'err__ == cudaSuccess' failed; details: CUDA error 209", file=sys.stderr)
        os.abort()
    return index


def open_and_build(*arguments, **options):
    faiss.get_num_gpus = lambda: 1
    if os.environ["FAISS_PLATFORM"] != "Mac":
        faiss.GpuResourcesVector, faiss.index_cpu_to_gpu = list, _to_gpu
        faiss.StandardGpuResources = lambda: SimpleNamespace(setTempMemory=int)
    return segment_builder.open_and_build(*arguments, **options)
