"""The models of the spatial pooling paper. Boxes and cells go in, and their fit to words comes out."""
