"""Related pairs of boxes go in, and the trained models of the spatial pooling paper come out."""
