"""Counts the photos of an index by year, tag and folder, for people who browse it."""
