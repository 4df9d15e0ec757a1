"""Reads what a photo's file and its sidecars say of it: tags, names, times and places."""
