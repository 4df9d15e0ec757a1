"""A sentence and one photo go in, and a box for each of the sentence's phrases comes out."""
