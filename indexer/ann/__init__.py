"""Approximate nearest-neighbour search. Stored records go in, and searchable FAISS segments come out."""
