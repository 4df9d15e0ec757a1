"""The LMDB store. Paths and records go in through the one writer, and come out to any reader."""
