"""Hits and progress go in, and tables, drawn photos and contact sheets come out."""
