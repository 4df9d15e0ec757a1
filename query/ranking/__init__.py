"""A query and some photos' records go in, and each photo's score and matched boxes come out."""
