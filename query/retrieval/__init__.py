"""A query and an index go in, and the few photos that are worth ranking in full come out."""
