"""Everything that makes up an index: finding photos, decoding them, the LMDB store and the FAISS files."""
