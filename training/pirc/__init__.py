"""Phrases with or without boxes go in, and the trained networks of PIRC Net come out."""
